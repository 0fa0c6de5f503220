#pragma once

#include <string>

#include "base/json_fwd.hpp"

namespace infermeter {

struct Comparison {
  double ratio = 1;
  double ci_low = 1;
  double ci_high = 1;
  std::string verdict;
  bool converged = false;
};
INFERMETER_DECLARE_JSON(Comparison);

}  // namespace infermeter
