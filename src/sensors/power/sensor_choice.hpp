#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sensors/power/power_sensor.hpp"

namespace infermeter {

struct SensorRequest {
  std::string sysfs;
  std::vector<std::string> devices;  // The sensor must cover all of them.
  std::optional<std::string> name;   // A name chooses the sensor instead.
  std::optional<std::string> meter;  // This command replaces any sensor.
};
INFERMETER_DECLARE_JSON(SensorRequest);

// Returns the best sensor first. Each has been read once, and has a `problem` if that failed.
PowerSensors find_power_sensors(const std::string& sysfs);

// Throws a Failure that names what was looked at.
std::unique_ptr<PowerSensor> choose_power_sensor(const SensorRequest& request);

// Returns the message for a machine without any sensor.
std::string lack_of_sensors(const std::string& sysfs);

}  // namespace infermeter
