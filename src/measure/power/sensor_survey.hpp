#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json_fwd.hpp"

namespace infermeter {

// One power sensor, or the lack of any.
struct SensorStatus {
  std::string name;
  bool available = false;
  std::optional<std::string> reason;  // Why not, with the remedy.
  std::optional<std::string> covers;
  std::optional<double> update_period_ms;
  std::vector<std::string> rails;
  std::vector<std::string> channels;
  bool is_single_channel = false;  // Nothing says what it covers.
};
INFERMETER_DECLARE_JSON(SensorStatus);

// Reads every sensor of this machine, and the external meter if there is one, until its update
// period shows. One that is too slow for that is available, without a period.
std::vector<SensorStatus> survey_sensors(const std::string& sysfs,
                                         const std::optional<std::string>& meter);

}  // namespace infermeter
