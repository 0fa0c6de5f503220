#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/json_fwd.hpp"
#include "sensors/power/power_sensor.hpp"
#include "sensors/power/sensor_choice.hpp"

// A meter is a worker that reads a power sensor. It holds no runtime, so it reads on while the
// workers that do are suspended or replaced.
namespace infermeter {

struct Reading {
  Duration time{};
  Duration gap{};  // This is the time since the sensor was last read.
  std::vector<double> channels;
};

struct Readings {
  std::vector<Reading> changes;  // Each differs from the reading before it.
  Duration read_until{};
  std::int64_t reads = 0;
  Duration cpu_time{};
};

class Meter {
 public:
  virtual ~Meter() = default;

  virtual std::vector<SensorDescription> find_sensors(const std::string& sysfs) = 0;
  virtual SensorDescription open_sensor(const SensorRequest& request) = 0;
  // Returns what was read since the last call, then reads at this interval or pauses without one.
  virtual Readings sample(std::optional<Duration> interval) = 0;
};

INFERMETER_DECLARE_JSON(Readings);

std::string answer(Meter& meter, const std::string& message);

}  // namespace infermeter
