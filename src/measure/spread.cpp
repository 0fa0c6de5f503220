#include "measure/spread.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "stats/descriptive.hpp"
#include "stats/interval.hpp"
#include "stats/tail.hpp"

namespace infermeter {
namespace {

// A unit that was stored without the figures of all its calls has only its samples to tell them.
template <typename Unit>
TimedCalls stored_calls(const Unit& unit, std::vector<double> samples_ms, std::int64_t calls) {
  TimedCalls timed{.calls = calls,
                   .min_ms = unit.min_ms.value_or(std::ranges::min(samples_ms)),
                   .max_ms = unit.max_ms.value_or(std::ranges::max(samples_ms)),
                   .mean_ms = unit.mean_ms.value_or(stats::mean(samples_ms))};
  timed.samples_ms = std::move(samples_ms);
  return timed;
}

template <typename Figures>
TimedCalls pool_into(Figures& latency, const std::vector<TimedCalls>& units) {
  TimedCalls all;
  std::vector<double> means;
  std::vector<std::vector<double>> series;
  for (const TimedCalls& unit : units) {
    all.add(unit);
    means.push_back(unit.mean_ms);
    series.push_back(unit.samples_ms);
  }
  latency.samples = std::ssize(all.samples_ms);
  latency.min = all.min_ms;
  latency.max = all.max_ms;
  latency.mean = all.mean_ms;
  if (means.size() >= 2) {
    // A stall that is in one unit only makes the scatter lopsided, which logarithms would hide.
    const double margin = stats::margin_of_mean(means);
    latency.mean_low = std::max(std::min(all.mean_ms, stats::mean(means) - margin), all.min_ms);
    latency.mean_high = std::max(all.mean_ms, stats::mean(means) + margin);
  }
  const auto set = [&](double probability, auto& value, auto& low, auto& high) {
    value = stats::upper_quantile(all.samples_ms, probability);
    const auto bounds =
        value ? stats::quantile_bounds(series, probability) : stats::QuantileBounds{};
    low = bounds.low;
    high = bounds.high;
  };
  set(0.9, latency.p90, latency.p90_low, latency.p90_high);
  set(0.99, latency.p99, latency.p99_low, latency.p99_high);
  return all;
}

}  // namespace

void TimedCalls::add(const TimedCalls& later) {
  min_ms = calls == 0 ? later.min_ms : std::min(min_ms, later.min_ms);
  max_ms = std::max(max_ms, later.max_ms);
  calls += later.calls;
  mean_ms +=
      (later.mean_ms - mean_ms) * static_cast<double>(later.calls) / static_cast<double>(calls);
  samples_ms.insert(samples_ms.end(), later.samples_ms.begin(), later.samples_ms.end());
}

TimedCalls calls_of(const Block& block) {
  return {to_ms(block.samples), block.calls, to_ms(block.fastest), to_ms(block.slowest),
          to_ms(block.total) / static_cast<double>(block.calls)};
}

TimedCalls calls_of(const Round& round) {
  return stored_calls(round, to_ms(round.samples), round.calls.value_or(std::ssize(round.samples)));
}

TimedCalls calls_of(const PacedLaunch& launch) {
  return stored_calls(launch, launch.samples_ms, launch.calls);
}

void set_spread(PacedLatency& latency, const std::vector<TimedCalls>& units) {
  pool_into(latency, units);
}

void add_spread(Record& record) {
  Latency& latency = record.latency_ms.value();
  const bool by_visit = record.sweep && latency.interval_from == "launches";
  std::vector<TimedCalls> units(by_visit ? latency.launches : record.rounds.size());
  for (std::size_t i = 0; i < record.rounds.size(); ++i)
    units.at(by_visit ? record.rounds[i].visit.value() : i).add(calls_of(record.rounds[i]));
  latency.stddev = stats::standard_deviation(pool_into(latency, units).samples_ms);
  const auto explain = [&](const char* field, bool is_known, auto samples_needed) {
    record.missing.erase(field);
    if (!is_known) record.missing[field] = fmt::format("it needs --min-samples {}", samples_needed);
  };
  explain("latency_ms.p90", latency.p90.has_value(), stats::samples_needed_for(0.9));
  explain("latency_ms.p99", latency.p99.has_value(), stats::samples_needed_for(0.99));
  explain("latency_ms.p90_high", latency.p90_high || !latency.p90, stats::calls_to_bound(0.1));
  explain("latency_ms.p99_high", latency.p99_high || !latency.p99, stats::calls_to_bound(0.01));
}

void add_paced_spread(Record& record) {
  std::vector<TimedCalls> units;
  std::vector<stats::Tally> tallies;
  for (const PacedLaunch& launch : record.paced_launches) {
    units.push_back(calls_of(launch));
    tallies.push_back({launch.calls + launch.dropped, launch.late + launch.dropped});
  }
  Pacing& pace = record.pace.value();
  set_spread(pace.latency_ms, units);
  const stats::Interval missed = stats::share_interval(tallies);
  pace.missed_low = missed.low;
  pace.missed_high = missed.high;
}

}  // namespace infermeter
