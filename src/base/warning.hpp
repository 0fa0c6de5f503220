#pragma once

#include <string>

#include "base/json_fwd.hpp"

namespace infermeter {

struct Warning {
  std::string code;     // Codes are stable, and docs/reference/records.md lists them.
  std::string message;  // It says what was seen, then the remedy.
};
INFERMETER_DECLARE_JSON(Warning);

}  // namespace infermeter
