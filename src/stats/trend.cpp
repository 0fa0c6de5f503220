#include "stats/trend.hpp"

#include <algorithm>
#include <cmath>

#include "stats/descriptive.hpp"
#include "stats/distributions.hpp"

namespace infermeter::stats {
namespace {

// Returns the fitted change from the first value to the last, if the slope is significant at 5%.
std::optional<double> significant_trend(const std::vector<double>& values, double squares) {
  const int count = static_cast<int>(values.size());
  double position_squares = 0;
  double products = 0;
  for (int i = 0; i < count; ++i) {
    const double position = i - (count - 1) / 2.0;
    position_squares += position * position;
    products += position * values[i];
  }
  const double slope = products / position_squares;
  const double residual = std::max(squares - slope * products, 0.0) / (count - 2);
  const double margin = student_quantile(0.975, count - 2) * std::sqrt(residual / position_squares);
  return std::fabs(slope) > margin ? std::optional(slope * (count - 1)) : std::nullopt;
}

// Von Neumann's test at 1% tells whether neighbours are more alike than independent values.
bool neighbours_agree(const std::vector<double>& values, double squares) {
  double steps = 0;
  for (std::size_t i = 1; i < values.size(); ++i) steps += std::pow(values[i] - values[i - 1], 2);
  const auto n = static_cast<double>(values.size());
  return 1 - steps / (2 * squares) > normal_quantile(0.99) * std::sqrt((n - 2) / (n * n - 1));
}

}  // namespace

std::optional<double> detect_drift(std::span<const double> levels) {
  if (levels.size() < 4) return std::nullopt;
  const std::vector<double> logs = logarithms(levels);
  const double squares =
      std::pow(standard_deviation(logs), 2) * static_cast<double>(logs.size() - 1);
  if (squares < 1e-18) return std::nullopt;
  if (const auto change = significant_trend(logs, squares)) return std::expm1(*change);
  if (!neighbours_agree(logs, squares)) return std::nullopt;
  const auto [lowest, highest] = std::ranges::minmax(logs);
  return std::expm1(highest - lowest);
}

bool has_settled(std::span<const double> levels) {
  return levels.size() >= 2 && levels.back() >= 0.98 * levels[levels.size() - 2];
}

}  // namespace infermeter::stats
