#pragma once

// These wrappers keep Boost.Math's slow headers in one file.
namespace infermeter::stats {

double normal_quantile(double probability);
double student_quantile(double probability, int degrees_of_freedom);
double beta_quantile(double probability, double a, double b);
// Returns the chance of at most `heads` in `tosses` of a fair coin.
double fair_coin_cdf(int heads, int tosses);

}  // namespace infermeter::stats
