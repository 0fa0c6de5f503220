#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json_fwd.hpp"

namespace infermeter {

// A placement says where a model that was sent to an accelerator really runs.
struct Placement {
  std::optional<std::string> device_name;
  bool software = false;  // The "accelerator" is a driver that computes on the CPU.
  std::optional<std::vector<std::string>> cpu_nodes;  // Not every runtime tells these.
  std::map<std::string, std::string> versions;        // Drivers and libraries are listed here.
};
INFERMETER_DECLARE_JSON(Placement);

}  // namespace infermeter
