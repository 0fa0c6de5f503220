#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "base/json.hpp"
#include "record/record.hpp"
#include "stats/descriptive.hpp"
#include "stats/interval.hpp"
#include "worker/protocol.hpp"

// How the times of single calls are spread: their extremes, mean and percentiles, with bounds.
namespace infermeter {

// The timed calls of one unit of evidence, such as a launch.
struct TimedCalls {
  std::vector<double> samples_ms;  // These are in order, and may be a random choice of the calls.
  std::int64_t calls = 0;
  double min_ms = 0;
  double max_ms = 0;
  double mean_ms = 0;

  void add(const TimedCalls& later);

  INFERMETER_JSON_FIELDS(TimedCalls, samples_ms, calls, min_ms, max_ms, mean_ms)
};

TimedCalls calls_of(const Block& block);
TimedCalls calls_of(const Round& round);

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

// The median of a block's calls.
double level_ms(const std::vector<Duration>& samples);

// The median of each round.
std::vector<double> levels_ms(std::span<const Round> rounds);

// Sets every figure but the median, its interval and the number of launches. Returns all the calls.
template <typename Figures>  // These are a Latency or CallTimes.
TimedCalls set_spread(Figures& latency, const std::vector<TimedCalls>& units);

// Takes a figure of each of the record's rounds. A sweep with enough visits has one for each visit.
std::vector<double> units_of_evidence(const Record& record, int launches,
                                      const std::vector<double>& by_round);
stats::Interval interval_of_launches(const std::vector<double>& levels,
                                     double tail = stats::usual_tail);

// The estimate and verdict that paired ratios from so many launches give.
Comparison comparison_of(const std::vector<double>& ratios, int launches, double tolerance,
                         double tail = stats::usual_tail);

}  // namespace infermeter
