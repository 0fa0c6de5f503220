#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/json_fwd.hpp"
#include "sensors/power/power_sensor.hpp"
#include "sensors/power/sensor_choice.hpp"

// What a worker that reads a power sensor can be asked. It holds no runtime, so it reads on while
// those that do are suspended or replaced.
namespace infermeter {

struct Reading {
  Duration time{};
  Duration gap{};  // Since the sensor was last read.
  std::vector<double> channels;
};

struct Readings {
  std::vector<Reading> changes;  // Only those that differ from the one before.
  Duration read_until{};
  std::int64_t reads = 0;
  Duration cpu_time{};
};

class Meter {
 public:
  virtual ~Meter() = default;

  virtual std::vector<SensorDescription> find_sensors(const std::string& sysfs) = 0;
  virtual SensorDescription open_sensor(const SensorRequest& request) = 0;
  // What was read since the last call. It then reads at this interval, or pauses without one.
  virtual Readings sample(std::optional<Duration> interval) = 0;
};

INFERMETER_DECLARE_JSON(Reading);
INFERMETER_DECLARE_JSON(Readings);

std::string answer(Meter& meter, const std::string& message);

}  // namespace infermeter
