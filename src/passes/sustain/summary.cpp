#include <algorithm>
#include <cmath>
#include <span>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "measure/throttling.hpp"
#include "passes/sustain/sustain.hpp"
#include "passes/wording.hpp"
#include "stats/descriptive.hpp"
#include "stats/interval.hpp"
#include "stats/tail.hpp"
#include "stats/trend.hpp"

namespace infermeter::sustain_pass {
namespace {

using Slices = std::span<const Slice>;

SustainSeries series_of(const Observation& seen) {
  SustainSeries series;
  for (const Slice& slice : seen.slices) {
    const MachineState state = slice.state.value_or(MachineState{});
    for (const auto& [name, mhz] : state.clocks_mhz) {
      series.clocks_mhz[name].resize(seen.slices.size());
      series.clocks_mhz[name][series.time_s.size()] = mhz;
    }
    series.time_s.push_back(to_seconds(slice.start - seen.slices.front().start));
    series.median_ms.push_back(slice.median_ms);
    series.watts.push_back(seen.why_no_power ? std::nullopt : slice.watts);
    series.temperature_c.push_back(state.hottest_c());
  }
  return series;
}

// Leaves out the slices in which the sensor still showed the idle time before the run.
std::optional<double> watts_over(Slices slices, const Observation& seen) {
  std::vector<double> watts;
  for (const Slice& slice : slices) {
    const Duration middle = (slice.start + slice.end) / 2 - seen.slices.front().start;
    if (slice.watts && middle >= seen.settling) watts.push_back(*slice.watts);
  }
  return watts.empty() || seen.why_no_power ? std::nullopt : std::optional(stats::mean(watts));
}

// What the machine showed in most of the late slices. A clock may dip in any one of them.
std::vector<std::string> lasting_signs(Slices early, Slices late, bool has_slowed) {
  MachineState start;
  for (const Slice& slice : early.first(early.size() / 2 + 1)) start = slice.state.value_or(start);
  start.throttled_by.clear();
  std::map<std::string, std::size_t> counts;
  std::size_t states = 0;
  for (const Slice& slice : late) {
    if (!slice.state) continue;
    ++states;
    for (const std::string& sign : signs_of_throttling(start, *slice.state, has_slowed))
      ++counts[sign];
  }
  std::vector<std::string> signs;
  for (const auto& [sign, count] : counts) {
    if (2 * count > states) signs.push_back(sign);
  }
  return signs;
}

// One launch may be this many times slower or faster than the usual one.
double doubt_of_one_launch(const Record& record) {
  const std::vector<double> levels = stats::logarithms(levels_ms(record.rounds));
  return std::exp(stats::margin_of_mean(levels) * std::sqrt(levels.size()));
}

CallTimes latency_over(Slices lasting, Slices late, double doubt) {
  const stats::Interval median = stats::median_interval(transformed(late, &Slice::median_ms));
  CallTimes latency{{}, median.estimate, 1, median.low, median.high};
  set_spread(latency, transformed(lasting, &Slice::timed));
  for (auto* low : {&latency.ci_low, &latency.mean_low, &latency.p90_low, &latency.p99_low})
    if (*low) **low /= doubt;
  for (auto* high : {&latency.ci_high, &latency.mean_high, &latency.p90_high, &latency.p99_high})
    if (*high) **high *= doubt;
  return latency;
}

void add_missed_share(Sustain& sustain, Slices lasting) {
  std::vector<stats::Tally> tallies;
  for (const Slice& slice : lasting)
    tallies.push_back({slice.timed.calls + slice.dropped, slice.late + slice.dropped});
  const stats::Interval share = stats::share_interval(tallies);
  sustain.missed_share = share.estimate;
  sustain.missed_low = share.low;
  sustain.missed_high = share.high;
}

void diagnose_sustain(Record& record, const Sustain& sustain, const Observation& seen) {
  if (sustain.onset_s) {
    warn(record.warnings, "slower_when_sustained", "After {}, calls slowed from {} to {}{}",
         format_ms(*sustain.onset_s * 1e3), format_ms(sustain.burst_ms),
         format_ms(sustain.sustained_ms),
         sustain.throttled_by.empty()
             ? ". The machine showed no throttling, so other work may be the cause. Run it again."
             : fmt::format(" ({}). Plan with the sustained figure, or cool the device better.",
                           join(sustain.throttled_by, "; ")));
  } else if (!sustain.throttled_by.empty()) {
    warn(record.warnings, "throttled",
         "The sustained run ended throttled ({}), and may have been so from its start. Let the "
         "machine cool, and run it again.",
         join(sustain.throttled_by, "; "));
  }
  if (seen.warmer_by_c) {
    warn(record.warnings, "started_warm",
         "The sustained run began {:.0f} °C warmer than the machine was at first, so a cold one "
         "may last longer. A longer --sustain waits longer.",
         *seen.warmer_by_c);
  }
}

}  // namespace

void summarise(const Json& observations, Record& record) {
  const Observation seen = observations.back();
  if (record.conditions) record.conditions->after = seen.state_at_end;
  const Slices slices = seen.slices;
  const SustainSeries series = series_of(seen);
  const stats::Slowdown slowdown = stats::find_slowdown(series.median_ms);
  const Slices early = slices.first(slowdown.burst_length);
  const Slices late = slices.last(slices.size() / 4);
  Sustain sustain{.duration_s = to_seconds(slices.back().end - slices.front().start),
                  .rested_s = to_seconds(seen.rested),
                  .burst_ms = slowdown.burst,
                  .sustained_ms = slowdown.sustained,
                  .ratio = slowdown.sustained / slowdown.burst,
                  .throttled_by = lasting_signs(early, late, slowdown.onset.has_value()),
                  .burst_watts = watts_over(early, seen),
                  .sustained_watts = watts_over(late, seen),
                  .source = seen.source,
                  .series = series};
  if (slowdown.onset) {
    sustain.onset_s = series.time_s[*slowdown.onset];
    sustain.onset_temperature_c = series.temperature_c[*slowdown.onset - 1];
  } else {
    record.missing["sustain.onset_s"] = "there was no lasting slowdown";
  }
  const Slices lasting = slowdown.onset ? late : slices;
  if (record.method.pace) add_missed_share(sustain, lasting);
  CallTimes& latency =
      sustain.latency_ms.emplace(latency_over(lasting, late, doubt_of_one_launch(record)));
  for (const Slice& slice : slices) {
    sustain.calls += slice.timed.calls;
    latency.max = std::max(latency.max, slice.timed.max_ms);
    if (record.method.pace)
      sustain.missed = sustain.missed.value_or(0) + slice.late + slice.dropped;
  }
  const std::string why = seen.why_no_power.value_or("the sensor is too slow for so short a time");
  if (!sustain.burst_watts) record.missing["sustain.burst_watts"] = why;
  if (!sustain.sustained_watts) record.missing["sustain.sustained_watts"] = why;
  diagnose_sustain(record, sustain, seen);
  record.sections[name] = sustain;
}

void estimate(Estimates& all, const Record& record, const Record* baseline) {
  const std::optional<Sustain> own = record.section<Sustain>(name);
  if (!own) return;
  const Estimate calls{.samples = own->calls,
                       .launches = 1,
                       .needs_launches = false,
                       .words = "sustained, ",
                       .lever = "--sustain"};
  add_call_estimates(all, record, own->latency_ms, calls);
  if (own->missed)
    all.push_back(
        calls.of("missed", own->missed_share, own->missed_low, own->missed_high.value_or(1)));

  // Sustained runs do not take turns. So one fails only by the far ends of both intervals, and
  // passes only if the ratio from the turns still does once each run's own slowing is counted.
  const std::optional<Sustain> other =
      baseline != nullptr ? baseline->section<Sustain>(name) : std::nullopt;
  const auto in_turns = std::find_if(
      all.rbegin(), all.rend(), [](const Estimate& each) { return each.figure == "slowdown"; });
  if (!other || in_turns == all.rend()) return;
  const auto slowing = [](const Sustain& run) { return run.onset_s ? run.ratio : 1; };
  const double low =
      own->latency_ms.value().ci_low.value() / other->latency_ms.value().ci_high.value();
  all.push_back(calls.of("slowdown", own->sustained_ms / other->sustained_ms, low,
                         std::max(low, in_turns->high * slowing(*own) / slowing(*other))));
}

void describe(std::vector<Row>& lines, const Record& record) {
  if (!record.sections.contains(name)) return;
  const Sustain sustain = record.sections.at(name);
  const auto with_power = [](double ms, const std::optional<double>& watts) {
    return format_ms(ms) + (watts ? " at " + format_watts(*watts) : "");
  };
  lines.push_back(
      {"sustained", fmt::format("{} after {}; burst {}",
                                with_power(sustain.sustained_ms, sustain.sustained_watts),
                                format_time_span(from_seconds(std::round(sustain.duration_s))),
                                with_power(sustain.burst_ms, sustain.burst_watts))});
  std::string onset = "no lasting slowdown";
  if (sustain.onset_s) {
    onset = fmt::format("{} slower, from {} on", format_percent(sustain.ratio - 1),
                        format_ms(*sustain.onset_s * 1e3));
  }
  if (sustain.onset_temperature_c) onset += ", at " + format_celsius(*sustain.onset_temperature_c);
  if (sustain.missed) onset += fmt::format("; {} frames missed", *sustain.missed);
  lines.push_back({"", onset});
  if (const auto why = record.missing.find("sustain.sustained_watts"); why != record.missing.end())
    lines.push_back({"", "the power is unknown, as " + why->second});
}

PassRow tabulate(const Record& record) {
  const Sustain sustain = record.sections.at(name);
  return {"Sustained",
          {"burst", "sustained", "ratio", "power", "slowdown"},
          {format_ms(sustain.burst_ms), format_ms(sustain.sustained_ms),
           format_ratio(sustain.ratio), or_dash(sustain.sustained_watts, format_watts),
           sustain.onset_s ? "from " + format_ms(*sustain.onset_s * 1e3) : "none"}};
}

}  // namespace infermeter::sustain_pass
