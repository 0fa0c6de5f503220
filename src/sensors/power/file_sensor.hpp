#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sensors/power/power_sensor.hpp"
#include "sensors/sysfs.hpp"

namespace infermeter {

struct SensorFile {
  sysfs::Path path;
  double unit = 1;                       // One count is this many joules, watts, volts or amperes.
  std::optional<std::int64_t> wraps_at;  // A counter starts again at this value.
};

// This sensor's channels are files of whole numbers.
class FileSensor : public PowerSensor {
 public:
  explicit FileSensor(SensorDescription described) { description = std::move(described); }

  void add_rail(std::string name, std::string role, const std::vector<SensorFile>& files);
  std::vector<double> read() override;

 private:
  struct Channel {
    SensorFile file;
    std::optional<std::int64_t> last;
    Duration changed_at{};
    std::int64_t counted = 0;
  };

  static std::int64_t count_on(Channel& channel, std::int64_t value);

  std::vector<Channel> channels_;
};

// Stands for a sensor that was found and cannot be used, so that the user learns why.
inline std::unique_ptr<PowerSensor> broken_sensor(const char* name, const char* covers, Reach reach,
                                                  const std::string& problem) {
  return std::make_unique<FileSensor>(
      SensorDescription{.name = name, .covers = covers, .reach = reach, .problem = problem});
}

}  // namespace infermeter
