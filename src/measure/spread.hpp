#pragma once

#include <cstdint>
#include <vector>

#include "record/record.hpp"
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
};

TimedCalls calls_of(const Block& block);
TimedCalls calls_of(const Round& round);
TimedCalls calls_of(const PacedLaunch& launch);

// These set every figure but the median, its interval and the number of launches.
void set_spread(PacedLatency& latency, const std::vector<TimedCalls>& units);
void add_spread(Record& record);
void add_paced_spread(Record& record);

}  // namespace infermeter
