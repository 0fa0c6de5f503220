#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json_fwd.hpp"

namespace infermeter {

// Where a model that was sent to an accelerator really runs.
struct Placement {
  std::optional<std::string> device_name;
  bool software = false;  // The "accelerator" is a driver that computes on the CPU.
  std::optional<std::vector<std::string>> cpu_nodes;  // Absent: the runtime does not tell.
  std::map<std::string, std::string> versions;        // Of drivers and libraries.
};
INFERMETER_DECLARE_JSON(Placement);

}  // namespace infermeter
