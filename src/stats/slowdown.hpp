#pragma once

#include <optional>
#include <vector>

namespace infermeter::stats {

struct Slowdown {
  double burst = 0;
  double sustained = 0;              // The median of the last quarter.
  std::size_t burst_length = 0;      // The first levels, of which `burst` is the median.
  std::optional<std::size_t> onset;  // The first level that is slower, if it stays slower.
};

// Of positive levels in the order of time, of which there are at least four.
Slowdown find_slowdown(const std::vector<double>& levels);

}  // namespace infermeter::stats
