#include "stats/distributions.hpp"

#include <boost/math/distributions/binomial.hpp>
#include <boost/math/distributions/normal.hpp>
#include <boost/math/distributions/students_t.hpp>

namespace infermeter::stats {

double normal_quantile(double probability) { return quantile(boost::math::normal(), probability); }

double student_quantile(double probability, int degrees_of_freedom) {
  return quantile(boost::math::students_t(degrees_of_freedom), probability);
}

double fair_coin_cdf(int heads, int tosses) {
  return cdf(boost::math::binomial(tosses, 0.5), heads);
}

}  // namespace infermeter::stats
