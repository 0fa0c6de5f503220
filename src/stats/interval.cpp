#include "stats/interval.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/lists.hpp"
#include "stats/descriptive.hpp"
#include "stats/distributions.hpp"

namespace infermeter::stats {
namespace {

bool are_enough_for_ranks(std::span<const double> values, double tail) {
  return std::pow(0.5, values.size()) <= tail;
}

Interval student_interval(std::span<const double> values, double estimate, double tail) {
  const std::vector<double> logs = logarithms(values);
  const double margin = margin_of_mean(logs, tail);
  return {estimate, std::min(estimate, std::exp(mean(logs) - margin)),
          std::max(estimate, std::exp(mean(logs) + margin))};
}

// `ranks` values are left outside on each side.
Interval between_ranks(std::vector<double> values, int ranks) {
  std::ranges::sort(values);
  return {median(values), values[ranks], values[values.size() - 1 - ranks]};
}

// Returns the largest signed-rank sum of `count` values that lies within the tail.
int wilcoxon_critical_sum(int count, double tail) {
  const double n = count;
  if (count > 50) {
    const double deviation = std::sqrt(n * (n + 1) * (2 * n + 1) / 24);
    return static_cast<int>(n * (n + 1) / 4 + normal_quantile(tail) * deviation - 0.5);
  }
  std::vector<double> chance(count * (count + 1) / 2 + 1);
  chance[0] = 1;
  for (int rank = 1; rank <= count; ++rank) {
    for (int sum = static_cast<int>(chance.size()) - 1; sum >= 0; --sum) {
      chance[sum] = (chance[sum] + (sum >= rank ? chance[sum - rank] : 0)) / 2;
    }
  }
  int sum = 0;
  for (double below = chance[0]; below + chance[sum + 1] <= tail;) below += chance[++sum];
  return sum;
}

}  // namespace

Interval median_interval(std::span<const double> levels, double tail) {
  std::vector<double> values(levels.begin(), levels.end());
  const int count = static_cast<int>(values.size());
  if (!are_enough_for_ranks(levels, tail)) return student_interval(levels, median(values), tail);
  int ranks = 0;
  while (fair_coin_cdf(ranks + 1, count) <= tail) ++ranks;
  return between_ranks(std::move(values), ranks);
}

double margin_of_mean(std::span<const double> values, double tail) {
  const int count = static_cast<int>(values.size());
  return standard_deviation(values) * student_quantile(1 - tail, count - 1) / std::sqrt(count);
}

// The quartile ignores rare departures. The root mean square is the smaller where a machine has two
// speeds, and is often at each.
double margin_of_departures(std::span<const double> departures) {
  if (departures.empty()) return 0;
  constexpr double deviations = 2;
  const std::vector<double> squares =
      transformed(departures, [](double each) { return each * each; });
  return deviations * std::min(std::sqrt(quantile(squares, 0.75)) / normal_quantile(0.875),
                               std::sqrt(mean(squares)));
}

Interval mean_interval(std::span<const double> values) {
  return student_interval(values, mean(values), usual_tail);
}

Interval signed_median_interval(std::span<const double> values) {
  if (are_enough_for_ranks(values, usual_tail)) return median_interval(values);
  const double estimate = median({values.begin(), values.end()});
  const double margin = margin_of_mean(values);
  return {estimate, std::min(estimate, mean(values) - margin),
          std::max(estimate, mean(values) + margin)};
}

Interval ratio_interval(std::span<const double> ratios, double tail) {
  std::vector<double> pair_means;
  for (std::size_t i = 0; i < ratios.size(); ++i) {
    for (std::size_t j = 0; j <= i; ++j) pair_means.push_back(std::sqrt(ratios[i] * ratios[j]));
  }
  const int count = static_cast<int>(ratios.size());
  if (!are_enough_for_ranks(ratios, tail))
    return student_interval(ratios, median(pair_means), tail);
  return between_ranks(std::move(pair_means), wilcoxon_critical_sum(count, tail));
}

std::string_view verdict(const Interval& ratio, double tolerance) {
  if (ratio.low >= 1 - tolerance && ratio.high <= 1 + tolerance) return "same";
  if (ratio.low > 1) return "slower";
  return ratio.high < 1 ? "faster" : "unsure";
}

}  // namespace infermeter::stats
