#include "stats/simultaneous.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "stats/descriptive.hpp"
#include "stats/distributions.hpp"
#include "stats/interval.hpp"

namespace infermeter::stats {

// This is Smyth's moderated t, with Bonferroni's tail.
std::vector<double> simultaneous_margins(const std::vector<Repeats>& quantities) {
  constexpr std::size_t most_neighbours = 8;
  // A neighbour counts for less than its values would, since it was measured at the same moments.
  constexpr double degrees_of_neighbour = 0.75;
  // Variances of a few values are skewed, and their mean lies near this quantile, which one wild
  // neighbour does not move.
  constexpr double typical_variance = 0.65;
  // A median of a few values scatters this much more than their mean.
  constexpr double of_median = 1.2;
  const std::size_t count = quantities.size();
  std::vector<std::size_t> by_size(count);
  std::iota(by_size.begin(), by_size.end(), 0);
  std::ranges::stable_sort(by_size, {}, [&](std::size_t i) { return quantities[i].size; });
  const auto relative_variance = [&](std::size_t rank) {
    const auto& [values, size] = quantities[by_size[rank]];
    return size > 0 ? std::pow(standard_deviation(values) / size, 2) : 0;
  };
  std::vector<double> margins(count);
  for (std::size_t rank = 0; rank < count; ++rank) {
    const auto& [values, size] = quantities[by_size[rank]];
    const std::size_t neighbours = std::min(most_neighbours, count - 1);
    const std::size_t first =
        std::min(rank - std::min(rank, neighbours / 2), count - 1 - neighbours);
    std::vector<double> borrowed;
    for (std::size_t other = first; other <= first + neighbours; ++other) {
      if (other != rank) borrowed.push_back(relative_variance(other));
    }
    const auto own_degrees = static_cast<double>(values.size() - 1);
    const double borrowed_degrees =
        std::floor(static_cast<double>(neighbours) * degrees_of_neighbour);
    const double prior = borrowed.empty() ? 0 : quantile(borrowed, typical_variance) * size * size;
    const double variance =
        (own_degrees * std::pow(standard_deviation(values), 2) + borrowed_degrees * prior) /
        (own_degrees + borrowed_degrees);
    margins[by_size[rank]] = student_quantile(1 - usual_tail / static_cast<double>(count),
                                              static_cast<int>(own_degrees + borrowed_degrees)) *
                             of_median * std::sqrt(variance / static_cast<double>(values.size()));
  }
  return margins;
}

}  // namespace infermeter::stats
