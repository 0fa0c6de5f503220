#include "stats/distributions.hpp"

#include <boost/math/distributions/binomial.hpp>
#include <boost/math/distributions/normal.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <boost/math/special_functions/beta.hpp>

namespace infermeter::stats {

double normal_quantile(double probability) { return quantile(boost::math::normal(), probability); }

double student_quantile(double probability, int degrees_of_freedom) {
  return quantile(boost::math::students_t(degrees_of_freedom), probability);
}

double beta_quantile(double probability, double a, double b) {
  return boost::math::ibeta_inv(a, b, probability);
}

double fair_coin_cdf(int heads, int tosses) {
  return cdf(boost::math::binomial(tosses, 0.5), heads);
}

}  // namespace infermeter::stats
