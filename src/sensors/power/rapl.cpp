#include <algorithm>
#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "sensors/power/file_sensor.hpp"
#include "sensors/power/sensor_kinds.hpp"

namespace infermeter {
namespace {

struct Zone {
  std::string name;
  std::string kind;  // This is the kernel's name without the socket's number.
  SensorFile counter;
};

// On some AMD CPUs every die's zone shows the one counter of its package, and on Intel's each has
// its own. One counter, read by both names in turn, never steps back.
bool mirrors(const Zone& die, const Zone& earlier) {
  const std::size_t suffix = die.name.find("-die-");
  if (suffix == std::string::npos || die.kind != "package" || earlier.kind != "package" ||
      !earlier.name.starts_with(die.name.substr(0, suffix + 1)))
    return false;
  for (int attempt = 0; attempt < 3; ++attempt) {
    const auto before = sysfs::number_in(earlier.counter.path);
    const auto between = sysfs::number_in(die.counter.path);
    if (between > 0 && before <= between && between <= sysfs::number_in(earlier.counter.path))
      return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return false;
}

// intel-rapl-mmio repeats the packages. AMD's zones have Intel's names.
std::vector<Zone> rapl_zones(const sysfs::Path& root) {
  std::vector<Zone> zones;
  std::vector<std::string> ids;
  std::string parent;
  std::vector<sysfs::Path> folders = sysfs::find(
      root, {"class/powercap/intel-rapl:*", "class/powercap/intel-rapl:*/intel-rapl:*"});
  std::ranges::stable_sort(folders, {}, [](const sysfs::Path& folder) {
    return split(folder.filename().string(), ':');
  });
  for (const sysfs::Path& folder : folders) {
    const std::string id = folder.filename();
    if (has(ids, id)) continue;
    ids.push_back(id);
    const std::string name = sysfs::read(folder / "name");
    const bool is_child = std::ranges::count(id, ':') > 1;
    if (!is_child) parent = name;
    const Zone zone{is_child ? fmt::format("{}/{}", parent, name) : name,
                    name.substr(0, name.find('-')),
                    {folder / "energy_uj", 1e-6, sysfs::number_in(folder / "max_energy_range_uj")}};
    if (std::ranges::none_of(zones, [&](const Zone& earlier) { return mirrors(zone, earlier); }))
      zones.push_back(zone);
  }
  return zones;
}

// dram is a package's child in the tree, and yet no part of its count.
std::unique_ptr<FileSensor> sum_of_packages(const std::vector<Zone>& zones, std::string name) {
  const bool has_dram = std::ranges::count(zones, "dram", &Zone::kind) > 0;
  auto sensor = std::make_unique<FileSensor>(SensorDescription{
      std::move(name),
      has_dram ? "the CPU packages and memory" : "the CPU packages, without memory",
      Reach::processor, true});
  for (const Zone& zone : zones) {
    if (zone.kind == "psys") continue;
    const bool counted = zone.kind == "package" || zone.kind == "dram";
    sensor->add_rail(zone.name, counted ? Rail::counted : Rail::within, {zone.counter});
  }
  return sensor;
}

// Every socket of a server may show the one platform counter.
std::unique_ptr<FileSensor> whole_platform(const std::vector<Zone>& zones, const Zone& psys) {
  auto sensor = std::make_unique<FileSensor>(SensorDescription{
      "rapl", "the platform (psys): the CPU, and what its maker wired in", Reach::processor, true});
  sensor->add_rail(psys.name, Rail::counted, {psys.counter});
  for (const Zone& zone : zones) {
    if (zone.kind != "psys") sensor->add_rail(zone.name, Rail::within, {zone.counter});
  }
  return sensor;
}

}  // namespace

PowerSensors find_rapl(const sysfs::Path& root) {
  PowerSensors sensors;
  try {
    const std::vector<Zone> zones = rapl_zones(root);
    const auto psys = std::ranges::find(zones, "psys", &Zone::kind);
    if (psys != zones.end()) sensors.push_back(whole_platform(zones, *psys));
    if (std::ranges::count(zones, "package", &Zone::kind) > 0)
      sensors.push_back(sum_of_packages(zones, sensors.empty() ? "rapl" : "rapl:packages"));
  } catch (const Failure& failure) {
    sensors.push_back(broken_sensor("rapl", "the CPU", Reach::processor, failure.what()));
  }
  return sensors;
}

}  // namespace infermeter
