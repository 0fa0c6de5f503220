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

constexpr double smallest_slowdown = 0.03;

// Finds the split that leaves the most values below the bar before it, and above it from there on.
std::size_t lasting_crossing(const std::vector<double>& values, double bar) {
  std::size_t best = 0;
  int lead = 0;
  int best_lead = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    lead += values[i] > bar ? -1 : 1;
    if (lead <= best_lead) continue;
    best_lead = lead;
    best = i + 1;
  }
  return std::clamp<std::size_t>(best, 1, values.size() - 1);
}

double median_of_first(const std::vector<double>& values, std::size_t count) {
  return median({values.begin(), values.begin() + static_cast<std::ptrdiff_t>(count)});
}

struct LogLevels {
  std::vector<double> logs;
  double scatter;
  double sustained;

  bool is_clear(double rise) const { return rise > std::max(smallest_slowdown, 3 * scatter); }

  // The first levels find the onset roughly, and all before that then say what the start was.
  std::size_t onset_by_first(std::size_t count) const {
    std::size_t onset = count;
    for (int pass = 0; pass < 3; ++pass) {
      const double start = median_of_first(logs, onset);
      const double rise = sustained - start;
      onset = lasting_crossing(logs, start + rise / 2);
      // The noise just before a step is not its beginning.
      if (logs[onset] - logs[onset - 1] > rise * 2 / 3 && !is_clear(logs[onset - 1] - start))
        continue;
      onset = lasting_crossing(logs, start + std::min(std::max(0.01, 2 * scatter), rise / 2));
      // A gradual slowdown began before it crossed that bar.
      while (onset > 1 && logs[onset - 1] > start + std::max(scatter, 1e-3)) --onset;
    }
    return onset;
  }

  double misfit(std::size_t onset) const {
    const double start = median_of_first(logs, onset);
    double sum = 0;
    for (std::size_t i = 0; i < logs.size(); ++i)
      sum += std::fabs(logs[i] - (i < onset ? start : sustained));
    return sum;
  }
};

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

Slowdown find_slowdown(const std::vector<double>& levels) {
  const std::vector<double> logs = logarithms(levels);
  const double sustained = median({levels.end() - std::ssize(levels) / 4, levels.end()});
  const LogLevels series{logs, scatter_of_neighbours(logs), std::log(sustained)};
  // Three levels catch a short burst, and nine outvote a cold start.
  const std::size_t by_few = series.onset_by_first(3);
  const std::size_t by_more = series.onset_by_first(std::min<std::size_t>(9, levels.size() / 2));
  const std::size_t onset = series.misfit(by_more) < series.misfit(by_few) ? by_more : by_few;
  const double burst = median_of_first(levels, onset);
  if (series.is_clear(std::log(sustained / burst))) return {burst, sustained, onset, onset};
  const std::size_t early = std::max<std::size_t>(3, levels.size() / 10);
  return {median_of_first(levels, early), sustained, early};
}

}  // namespace infermeter::stats
