#include "stats/ranking.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/lists.hpp"

namespace infermeter::stats {
namespace {

std::vector<std::size_t> order_by(std::span<const double> x, std::span<const double> y) {
  std::vector<std::size_t> order(x.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return std::pair(x[i], y[i]); });
  return order;
}

double tied_pairs(std::span<const double> x, std::span<const double> y) {
  const std::vector<std::size_t> order = order_by(x, y);
  double pairs = 0;
  double equal_before = 0;
  for (std::size_t i = 1; i < order.size(); ++i) {
    const bool tied = x[order[i]] == x[order[i - 1]] && y[order[i]] == y[order[i - 1]];
    equal_before = tied ? equal_before + 1 : 0;
    pairs += equal_before;
  }
  return pairs;
}

// Sorts the values, and counts the pairs that were in falling order.
double count_inversions(std::span<double> values) {
  if (values.size() < 2) return 0;
  const std::span<double> left = values.first(values.size() / 2);
  const std::span<double> right = values.subspan(left.size());
  double inversions = count_inversions(left) + count_inversions(right);
  auto above = left.begin();
  for (const double value : right) {
    while (above != left.end() && *above <= value) ++above;
    inversions += static_cast<double>(left.end() - above);
  }
  std::inplace_merge(values.begin(), values.begin() + std::ssize(left), values.end());
  return inversions;
}

// The ranks are centred on zero. Equal values share the mean of their ranks.
std::vector<double> ranks_of(std::span<const double> values) {
  std::vector<double> sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  return transformed(values, [&](double value) {
    const auto [first, last] = std::equal_range(sorted.begin(), sorted.end(), value);
    return static_cast<double>((first - sorted.begin()) - (sorted.end() - last)) / 2;
  });
}

}  // namespace

// This is Knight's algorithm for tau-b.
std::optional<double> kendall_tau(std::span<const double> x, std::span<const double> y) {
  const auto count = static_cast<double>(x.size());
  const double pairs = count * (count - 1) / 2;
  const double tied_in_x = tied_pairs(x, x);
  const double tied_in_y = tied_pairs(y, y);
  if (tied_in_x == pairs || tied_in_y == pairs) return std::nullopt;
  std::vector<double> y_by_x = transformed(order_by(x, y), [&](std::size_t i) { return y[i]; });
  const double untied = pairs - tied_in_x - tied_in_y + tied_pairs(x, y);
  return (untied - 2 * count_inversions(y_by_x)) /
         std::sqrt((pairs - tied_in_x) * (pairs - tied_in_y));
}

std::optional<double> spearman_rho(std::span<const double> x, std::span<const double> y) {
  const auto dot = [](const std::vector<double>& a, const std::vector<double>& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  };
  const std::vector<double> a = ranks_of(x);
  const std::vector<double> b = ranks_of(y);
  const double scale = std::sqrt(dot(a, a) * dot(b, b));
  return scale > 0 ? std::optional(dot(a, b) / scale) : std::nullopt;
}

std::vector<std::size_t> pareto_front(std::span<const double> x, std::span<const double> y) {
  std::vector<std::size_t> front;
  for (const std::size_t i : order_by(x, y)) {
    if (front.empty() || y[i] < y[front.back()] ||
        (y[i] == y[front.back()] && x[i] == x[front.back()])) {
      front.push_back(i);
    }
  }
  return front;
}

}  // namespace infermeter::stats
