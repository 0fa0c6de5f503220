#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "record/record.hpp"

namespace infermeter {

// A figure with its 95% bounds, as a gate judges it. A bound that the calls cannot give is as wide
// as can be. One figure may have an estimate from each of several passes.
struct Estimate {
  std::string_view
      figure;  // This is its name in --fail-if, or "slowdown" for the baseline's ratio.
  std::optional<double> value;
  double low = 0;
  double high = HUGE_VAL;
  std::int64_t samples = 0;
  int launches = 0;
  bool needs_launches = true;  // With too few launches, the bounds say too little.
  bool is_paced = false;
  std::string_view words;  // A finding begins with these, as "at its pace, ".
  std::string_view lever;  // This flag buys more calls, if that is not the usual one.
  bool is_ratio = false;   // The figure is divided by the baseline's.

  bool holds(double limit) const { return low <= limit && limit < high; }

  // An estimate of another figure, from the same calls.
  Estimate of(std::string_view other, std::optional<double> its_value,
              std::optional<double> its_low, std::optional<double> its_high) const;
};

using Estimates = std::vector<Estimate>;

// These are the keys of LaunchFigures.
constexpr std::array<std::string_view, 4> launch_figure_names{"load", "first_run", "loaded",
                                                              "memory"};

// These add the figures of some calls' times: median, mean, min, max, p90, p99, throughput and
// corrected. `calls` says what kind of calls they were.
void add_call_estimates(Estimates& all, const Record& record, const Latency& times);
void add_call_estimates(Estimates& all, const Record& record, const std::optional<CallTimes>& times,
                        const Estimate& calls);

// Returns the samples a second of calls that take so long.
double throughput_of(const Record& record, double median_ms, std::optional<double> mean_ms);

// The share of calls that a limit on a tail allows to be slow. Other limits have none.
std::optional<double> allowed_share(const Limit& limit);

}  // namespace infermeter
