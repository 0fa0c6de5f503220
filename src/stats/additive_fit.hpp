#pragma once

#include <span>
#include <vector>

namespace infermeter::stats {

// A cost is a sum of terms that are not negative, such as work and bytes, each at its price.
using Terms = std::vector<double>;

double cost_of(const Terms& terms, const Terms& prices);

// Returns the prices, none negative, that best explain some positive costs. The error that it
// lowers is relative (Itakura and Saito's divergence), so that small costs count as large ones do.
// A price that the costs do not bear on stays as it is in `start`, if that is given.
Terms fit_prices(std::span<const Terms> terms, std::span<const double> costs, Terms start = {});

// Returns the score that a further one stays within with that probability, or the largest of too
// few. This is the quantile of split conformal prediction.
double conformal_quantile(std::vector<double> scores, double probability);

}  // namespace infermeter::stats
