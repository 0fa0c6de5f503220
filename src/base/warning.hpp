#pragma once

#include <string>

#include "base/json_fwd.hpp"

namespace infermeter {

struct Warning {
  std::string code;     // Stable, and listed in docs/records.md.
  std::string message;  // What was seen, then the remedy.
};
INFERMETER_DECLARE_JSON(Warning);

}  // namespace infermeter
