#pragma once

#include <optional>
#include <vector>

namespace infermeter::stats {

struct Slowdown {
  double burst = 0;
  double sustained = 0;              // It is the median of the last quarter.
  std::size_t burst_length = 0;      // `burst` is the median of this many first levels.
  std::optional<std::size_t> onset;  // The levels are slower from this one on, for good.
};

// Takes at least four positive levels, in the order of time.
Slowdown find_slowdown(const std::vector<double>& levels);

}  // namespace infermeter::stats
