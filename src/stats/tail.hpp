#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "stats/interval.hpp"

// These functions bound how often calls are slow. Slow calls come in bursts and favour some
// launches, so they are less evidence than as many independent calls would be.
namespace infermeter::stats {

struct Tally {
  std::int64_t calls = 0;
  std::int64_t slow = 0;
};

// Bounds the share of slow calls, from a tally for each launch. `burst` is the length of the burst
// that a slow call is in, on average. The bounds are Clopper and Pearson's for the effective number
// of calls, as Korn and Graubard use them for clustered samples.
Interval share_interval(const std::vector<Tally>& launches, double burst = 1);

// Returns how many calls, none of them slow, bound the share of slow ones by `share`.
std::int64_t calls_to_bound(double share);

struct QuantileBounds {
  std::optional<double> low;
  std::optional<double> high;  // It is absent with fewer than `calls_to_bound` values.
};

// Returns the 95% bounds of an upper quantile, from each launch's values in the order of time.
QuantileBounds quantile_bounds(const std::vector<std::vector<double>>& launches,
                               double probability);

}  // namespace infermeter::stats
