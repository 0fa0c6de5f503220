#pragma once

#include <memory>
#include <string>

#include "sensors/power/power_sensor.hpp"
#include "sensors/sysfs.hpp"

// Each function finds the sensors of one kind, including those that cannot be read.
namespace infermeter {

PowerSensors find_ina3221(const sysfs::Path& root);
PowerSensors find_rapl(const sysfs::Path& root);
PowerSensors find_battery(const sysfs::Path& root);
PowerSensors find_hwmon(const sysfs::Path& root);
PowerSensors find_nvml();

// Starts a shell command that prints a reading on each line.
std::unique_ptr<PowerSensor> start_external_meter(const std::string& command);

}  // namespace infermeter
