#include <cmath>

#include "base/error.hpp"
#include "sensors/power/file_sensor.hpp"
#include "sensors/power/sensor_kinds.hpp"

namespace infermeter {
namespace {

// A battery's power is the machine's only while nothing else feeds it.
class Batteries final : public FileSensor {
 public:
  Batteries()
      : FileSensor({.name = "battery",
                    .covers = "the whole machine, with its display",
                    .reach = Reach::machine,
                    .stuck_after = std::chrono::seconds(15)}) {}

  void add(const sysfs::Path& supply) {
    // Some drivers have a power_now that cannot be read.
    const bool has_power =
        sysfs::number_in(supply / "power_now") || !exists(supply / "current_now");
    add_rail(supply.filename(), Rail::counted,
             has_power ? std::vector<SensorFile>{{supply / "power_now", 1e-6}}
                       : std::vector<SensorFile>{{supply / "voltage_now", 1e-6},
                                                 {supply / "current_now", 1e-6}});
    statuses_.push_back(supply / "status");
  }

  std::vector<double> read() override {
    for (const sysfs::Path& file : statuses_) {
      if (const std::string status = sysfs::read(file); status != "Discharging") {
        throw Failure("{} says '{}', not 'Discharging'; unplug the charger", file.string(), status);
      }
    }
    // Drivers disagree on the sign of a discharge.
    std::vector<double> values = FileSensor::read();
    for (double& value : values) value = std::fabs(value);
    return values;
  }

 private:
  std::vector<sysfs::Path> statuses_;
};

}  // namespace

PowerSensors find_battery(const sysfs::Path& root) {
  std::vector<sysfs::Path> all;
  std::vector<sysfs::Path> discharging;
  std::optional<sysfs::Path> charger;
  for (const sysfs::Path& supply : sysfs::find(root, {"class/power_supply/*"})) {
    // The battery of a device such as a mouse does not power the machine.
    if (sysfs::text_in(supply / "scope") == "Device") continue;
    const std::string type = sysfs::text_in(supply / "type");
    if (type != "Battery" && type != "UPS" && sysfs::number_in(supply / "online") > 0)
      charger = supply;
    if (type != "Battery" || sysfs::text_in(supply / "present") == "0") continue;
    all.push_back(supply);
    if (sysfs::text_in(supply / "status") == "Discharging") discharging.push_back(supply);
  }
  PowerSensors sensors;
  if (all.empty()) return sensors;
  auto batteries = std::make_unique<Batteries>();
  for (const sysfs::Path& supply : discharging.empty() ? all : discharging) batteries->add(supply);
  if (charger && !discharging.empty()) {
    batteries->description.problem =
        fmt::format("{} is online, so the battery gives only part of the power; unplug the charger",
                    charger->string());
  }
  sensors.push_back(std::move(batteries));
  return sensors;
}

}  // namespace infermeter
