#include "stats/descriptive.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "base/lists.hpp"

namespace infermeter::stats {

double mean(std::span<const double> values) {
  if (values.empty()) throw std::invalid_argument("no values to average");
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double standard_deviation(std::span<const double> values) {
  if (values.size() < 2) throw std::invalid_argument("a deviation needs two values");
  const double centre = mean(values);
  double squares = 0;
  for (const double value : values) squares += (value - centre) * (value - centre);
  return std::sqrt(squares / static_cast<double>(values.size() - 1));
}

double quantile(std::vector<double> values, double probability) {
  if (values.empty()) throw std::invalid_argument("no values to rank");
  const double position = probability * static_cast<double>(values.size() - 1);
  const auto below = values.begin() + static_cast<std::ptrdiff_t>(position);
  std::nth_element(values.begin(), below, values.end());
  if (below + 1 == values.end()) return *below;
  const double above = *std::min_element(below + 1, values.end());
  return std::lerp(*below, above, position - std::floor(position));
}

double median(std::vector<double> values) { return quantile(std::move(values), 0.5); }

std::size_t samples_needed_for(double probability) { return std::lround(2 / (1 - probability)); }

std::optional<double> upper_quantile(std::vector<double> values, double probability) {
  if (values.size() < samples_needed_for(probability)) return std::nullopt;
  return quantile(std::move(values), probability);
}

std::vector<double> logarithms(std::span<const double> values) {
  return transformed(values, [](double value) { return std::log(value); });
}

double scatter_of_neighbours(std::span<const double> values) {
  std::vector<double> differences;
  for (std::size_t i = 1; i < values.size(); ++i)
    differences.push_back(std::fabs(values[i] - values[i - 1]));
  return median(differences) / 0.954;
}

}  // namespace infermeter::stats
