#pragma once

#include <optional>
#include <span>
#include <vector>

namespace infermeter::stats {

// These throw std::invalid_argument where the statistic is undefined.
double mean(std::span<const double> values);
double standard_deviation(std::span<const double> values);
// Interpolates between the order statistics, as NumPy does.
double quantile(std::vector<double> values, double probability);
double median(std::vector<double> values);

// An upper quantile rests on the samples beyond it, so it is absent unless two are expected there.
std::optional<double> upper_quantile(std::vector<double> values, double probability);
std::size_t samples_needed_for(double probability);

std::vector<double> logarithms(std::span<const double> values);

// Estimates a deviation from the differences of neighbours, which a step or a ramp hardly changes.
double scatter_of_neighbours(std::span<const double> values);

}  // namespace infermeter::stats
