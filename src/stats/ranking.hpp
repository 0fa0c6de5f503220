#pragma once

#include <optional>
#include <span>
#include <vector>

namespace infermeter::stats {

// Both allow for ties, take O(n log n), and return nothing if either series is constant.
std::optional<double> kendall_tau(std::span<const double> x, std::span<const double> y);
std::optional<double> spearman_rho(std::span<const double> x, std::span<const double> y);

// Returns the positions of the points that no other beats in one cost without losing in the other,
// by rising `x`.
std::vector<std::size_t> pareto_front(std::span<const double> x, std::span<const double> y);

}  // namespace infermeter::stats
