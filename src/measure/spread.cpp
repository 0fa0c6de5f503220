#include "measure/spread.hpp"

#include "base/lists.hpp"
#include "stats/interval.hpp"
#include "stats/stopping.hpp"
#include "stats/tail.hpp"

namespace infermeter {

template <typename Figures>
TimedCalls set_spread(Figures& latency, const std::vector<TimedCalls>& units) {
  TimedCalls all;
  for (const TimedCalls& unit : units) all.add(unit);
  const std::vector<double> means = transformed(units, &TimedCalls::mean_ms);
  const std::vector<std::vector<double>> series = transformed(units, &TimedCalls::samples_ms);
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

template TimedCalls set_spread(Latency&, const std::vector<TimedCalls>&);
template TimedCalls set_spread(CallTimes&, const std::vector<TimedCalls>&);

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

std::vector<double> levels_ms(std::span<const Round> rounds) {
  return transformed(rounds, &Round::median_ms);
}

// A clock too coarse for the model must not give a level of zero.
double level_ms(const std::vector<Duration>& samples) {
  return std::max(stats::median(to_ms(samples)), to_ms(Duration(1)));
}

// Student's interval on two or three levels may reach further than any launch could.
stats::Interval interval_of_launches(const std::vector<double>& levels, double tail) {
  stats::Interval interval = stats::median_interval(levels, tail);
  interval.low = std::max(interval.low, std::ranges::min(levels) / stats::widest_launch_factor);
  interval.high = std::min(interval.high, std::ranges::max(levels) * stats::widest_launch_factor);
  return interval;
}

std::vector<double> units_of_evidence(const Record& record, int launches,
                                      const std::vector<double>& by_round) {
  if (!record.sweep || launches < stats::fewest_rounds) return by_round;
  std::vector<double> by_visit;
  for (const auto& [visit, rounds] : rounds_by_visit(record)) {
    const auto first = by_round.begin() + (rounds.data() - record.rounds.data());
    by_visit.push_back(stats::median({first, first + std::ssize(rounds)}));
  }
  return by_visit;
}

Comparison comparison_of(const std::vector<double>& ratios, int launches, double tolerance,
                         double tail) {
  const stats::Interval ratio = stats::ratio_interval(ratios, tail);
  // Blocks within one or two launches cannot show how launches differ.
  const bool can_tell = launches >= stats::fewest_rounds;
  return {ratio.estimate, ratio.low, ratio.high,
          std::string(can_tell ? stats::verdict(ratio, tolerance) : "unsure"),
          stats::has_converged(launches, ratio.relative_half_width(), tolerance)};
}

}  // namespace infermeter
