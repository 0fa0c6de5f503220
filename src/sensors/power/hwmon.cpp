#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "sensors/power/file_sensor.hpp"
#include "sensors/power/sensor_kinds.hpp"

namespace infermeter {
namespace {

// Picks the best form of a chip's channel. A counter is best, as it misses nothing between reads.
std::unique_ptr<FileSensor> hwmon_channel(const sysfs::Path& chip, const std::string& chip_name,
                                          const std::string& number) {
  const bool is_gpu = has({"amdgpu", "radeon", "nouveau", "i915", "xe"}, chip_name);
  for (const auto& [quantity, item] : {std::pair{"energy", "input"},
                                       {"power", "input"},
                                       {"power", "average"},
                                       {"curr", "input"}}) {
    const std::string channel = quantity + number;
    std::vector<SensorFile> files{{chip / fmt::format("{}_{}", channel, item), 1e-6}};
    if (channel.starts_with("curr")) {
      files = {{chip / fmt::format("in{}_input", number), 1e-3}, {files[0].path, 1e-3}};
    }
    if (!std::ranges::all_of(files, [](const SensorFile& file) { return exists(file.path); }))
      continue;
    const std::string label = sysfs::text_in(chip / (channel + "_label"));
    auto sensor = std::make_unique<FileSensor>(SensorDescription{
        fmt::format("hwmon:{}/{}", chip_name, channel),
        fmt::format("whatever {} measures{}", chip_name, label.empty() ? "" : " as " + label),
        is_gpu ? Reach::gpu : Reach::unknown, channel.starts_with("energy")});
    sensor->add_rail(label.empty() ? channel : label, Rail::counted, files);
    return sensor;
  }
  return nullptr;
}

}  // namespace

// Nothing says which channels overlap, so each is a sensor of its own.
PowerSensors find_hwmon(const sysfs::Path& root) {
  PowerSensors sensors;
  std::vector<std::string> names;
  for (const sysfs::Path& entry : sysfs::find(root, {"class/hwmon/hwmon*"})) {
    // A driver of the older kind, such as ACPI's power meter, keeps its files in its device.
    const sysfs::Path chip =
        sysfs::find(entry, {"*_input", "*_average"}).empty() ? entry / "device" : entry;
    std::string name = sysfs::text_in(entry / "name");
    if (name.empty()) name = sysfs::text_in(chip / "name");
    // A power supply repeats itself here, without saying whether it charges.
    if (name == "ina3221" || exists(root / "class/power_supply" / name / "type") ||
        name.starts_with("ucsi_source_psy"))
      continue;
    std::vector<std::string> numbers;
    for (const sysfs::Path& file : sysfs::find(chip, {"energy[0-9]*_input", "power[0-9]*_input",
                                                      "power[0-9]*_average", "curr[0-9]*_input"})) {
      const std::string channel = split(file.filename().string(), '_')[0];
      const std::string number = channel.substr(channel.find_first_of("0123456789"));
      if (has(numbers, number)) continue;
      numbers.push_back(number);
      std::unique_ptr<FileSensor> sensor = hwmon_channel(chip, name, number);
      if (!sensor) continue;
      names.push_back(sensor->description.name);
      if (const auto alike = std::ranges::count(names, names.back()); alike > 1)
        sensor->description.name += fmt::format("#{}", alike);
      sensors.push_back(std::move(sensor));
    }
  }
  return sensors;
}

}  // namespace infermeter
