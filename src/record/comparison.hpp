#pragma once

#include <optional>
#include <string>

#include "base/json_fwd.hpp"

namespace infermeter {

struct Comparison {
  double ratio = 1;
  double ci_low = 1;
  double ci_high = 1;
  std::string verdict;
  bool converged = false;
  std::optional<std::size_t> index;  // Of the baseline, among the records of a comparison.
};
INFERMETER_DECLARE_JSON(Comparison);

}  // namespace infermeter
