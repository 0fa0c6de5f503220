#pragma once

#include <string>
#include <vector>

#include "base/machine/platform.hpp"
#include "measure/power/sensor_survey.hpp"
#include "measure/survey.hpp"

// A machine and what it has, for a terminal.
namespace infermeter {

std::string format_machine(const Platform& platform, const std::vector<RuntimeStatus>& runtimes);
std::string format_sensors(const std::vector<SensorStatus>& sensors);

}  // namespace infermeter
