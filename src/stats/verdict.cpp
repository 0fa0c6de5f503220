#include "stats/verdict.hpp"

namespace infermeter::stats {

std::string_view verdict(const Interval& ratio, double tolerance) {
  if (ratio.low >= 1 - tolerance && ratio.high <= 1 + tolerance) return "same";
  if (ratio.low > 1) return "slower";
  return ratio.high < 1 ? "faster" : "unsure";
}

}  // namespace infermeter::stats
