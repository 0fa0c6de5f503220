#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "sensors/power/file_sensor.hpp"
#include "sensors/power/sensor_kinds.hpp"

namespace infermeter {
namespace {

struct NamedRail {
  std::string name;
  std::vector<SensorFile> files;
};

struct Board {
  std::vector<std::string> counted;
  std::vector<std::string> within;
  std::string covers = "the Jetson module";
};

// Rails go by name, since buses and channels differ between releases. Any other is a carrier's.
const std::vector<Board> jetson_boards{
    // Nano
    {{"POM_5V_IN"}, {"POM_5V_GPU", "POM_5V_CPU"}},
    // TX1, TX2, TX2 NX, Xavier NX, Orin NX, Orin Nano
    {{"VDD_IN"},
     {"VDD_GPU", "VDD_CPU", "VDD_SOC", "VDD_CPU_GPU", "VDD_CPU_GPU_CV", "VDD_SYS_GPU",
      "VDD_SYS_CPU", "VDD_SYS_SOC", "VDD_SYS_DDR", "VDD_4V0_WIFI"}},
    // AGX Xavier
    {{"GPU", "CPU", "SOC", "CV", "VDDRQ", "SYS5V"}, {}},
    // AGX Orin
    {{"VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0"}, {"VDDQ_VDD2_1V8AO"}},
    // Thor
    {{"VIN"}, {"VDD_GPU", "VDD_CPU_SOC_MSS", "VIN_SYS_5V0"}, "the Jetson with its carrier board"},
};

std::vector<NamedRail> named_rails(const sysfs::Path& root) {
  std::vector<NamedRail> rails;
  for (const sysfs::Path& label :
       sysfs::find(root, {"bus/i2c/drivers/ina3221x/*-*/iio*/rail_name_[0-2]"})) {
    const std::string power = fmt::format("in_power{}_input", label.string().back());
    rails.push_back({sysfs::read(label), {{label.parent_path() / power, 1e-3}}});
  }
  std::vector<sysfs::Path> chips =
      sysfs::find(root, {"bus/i2c/drivers/ina3221/*-*/hwmon/hwmon*", "class/hwmon/hwmon*"});
  std::erase_if(chips, [](const sysfs::Path& chip) {
    return chip.parent_path().parent_path().filename() == "class" &&
           sysfs::text_in(chip / "name") != "ina3221";
  });
  for (const sysfs::Path& chip : chips) {
    // Channels from 4 on are shunt voltages and sums.
    for (int channel = 1; channel <= 3; ++channel) {
      const auto file = [&](const char* quantity, const char* item) {
        return chip / fmt::format("{}{}_{}", quantity, channel, item);
      };
      if (!exists(file("curr", "input")) || sysfs::text_in(file("in", "enable")) == "0") continue;
      const std::string name = exists(file("in", "label"))
                                   ? sysfs::read(file("in", "label"))
                                   : fmt::format("{}/{}", chip.filename().string(), channel);
      if (std::ranges::count(rails, name, &NamedRail::name) > 0) continue;
      rails.push_back({name, {{file("in", "input"), 1e-3}, {file("curr", "input"), 1e-3}}});
    }
  }
  std::erase_if(rails, [](const NamedRail& rail) { return rail.name == "NC"; });
  // A Thor's total is on a chip of another kind.
  for (const sysfs::Path& chip : sysfs::find(root, {"class/hwmon/hwmon*"})) {
    if (sysfs::text_in(chip / "name") == "ina238" &&
        std::ranges::count(rails, "VDD_CPU_SOC_MSS", &NamedRail::name) > 0 &&
        std::ranges::count(rails, "VIN", &NamedRail::name) == 0)
      rails.push_back({"VIN", {{chip / "power1_input", 1e-6}}});
  }
  return rails;
}

std::unique_ptr<FileSensor> jetson_module(const Board& board, const std::vector<NamedRail>& rails) {
  auto sensor = std::make_unique<FileSensor>(SensorDescription{
      "jetson", fmt::format("{} ({})", board.covers, join(board.counted, " + ")), Reach::machine});
  std::vector<std::string> lacking = board.counted;
  for (const auto& [name, files] : rails) {
    const bool counted = std::erase(lacking, name) > 0;
    const char* otherwise = has(board.within, name) ? Rail::within : Rail::apart;
    sensor->add_rail(name, counted ? Rail::counted : otherwise, files);
  }
  if (!lacking.empty()) {
    sensor->description.problem = fmt::format(
        "the module's total needs the rail {}, which no power monitor shows", join(lacking));
  }
  return sensor;
}

// Boards share the names of some rails, so the one that has most of them is taken.
const Board* board_with(const std::vector<NamedRail>& rails) {
  const auto known_rails = [&](const Board& board) {
    return std::ranges::count_if(rails, [&](const NamedRail& rail) {
      return has(board.counted, rail.name) || has(board.within, rail.name);
    });
  };
  const Board& likeliest = *std::ranges::max_element(jetson_boards, {}, known_rails);
  return known_rails(likeliest) > 0 ? &likeliest : nullptr;
}

}  // namespace

PowerSensors find_ina3221(const sysfs::Path& root) {
  PowerSensors sensors;
  std::vector<NamedRail> rails;
  try {
    rails = named_rails(root);
  } catch (const Failure& failure) {
    sensors.push_back(broken_sensor("jetson", "the Jetson module", Reach::machine, failure.what()));
  }
  if (const Board* board = board_with(rails)) {
    sensors.push_back(jetson_module(*board, rails));
    if (!sensors.back()->description.problem) return sensors;
  }
  // Without a known total, nothing says which of these overlap.
  for (const auto& [name, files] : rails) {
    auto sensor = std::make_unique<FileSensor>(
        SensorDescription{"ina3221:" + name, fmt::format("the rail {} alone", name)});
    sensor->add_rail(name, Rail::counted, files);
    sensors.push_back(std::move(sensor));
  }
  return sensors;
}

}  // namespace infermeter
