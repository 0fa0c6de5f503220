#pragma once

#include <string>
#include <vector>

#include <fmt/core.h>

#include "base/json_fwd.hpp"

namespace infermeter {

struct Warning {
  std::string code;     // Codes are stable, and docs/reference/records.md lists them.
  std::string message;  // It says what was seen, then the remedy.
};
INFERMETER_DECLARE_JSON(Warning);

template <typename... Args>
void warn(std::vector<Warning>& warnings, const char* code, fmt::format_string<Args...> format,
          Args&&... args) {
  warnings.push_back({code, fmt::vformat(format, fmt::make_format_args(args...))});
}

}  // namespace infermeter
