#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json_fwd.hpp"

namespace infermeter {

// These readings change from moment to moment. Each is there only if the kernel shows it.
struct MachineState {
  std::map<std::string, double> clocks_mhz;
  std::map<std::string, double> limits_mhz;  // The clocks cannot rise above these.
  std::map<std::string, double> temperatures_c;
  std::vector<std::string> throttled_by;
  std::optional<std::int64_t> throttle_events;  // They are counted since boot.

  std::optional<double> hottest_c() const {
    std::optional<double> hottest;
    for (const auto& [name, celsius] : temperatures_c) {
      if (!hottest || celsius > *hottest) hottest = celsius;
    }
    return hottest;
  }
};
INFERMETER_DECLARE_JSON(MachineState);

}  // namespace infermeter
