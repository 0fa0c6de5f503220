#include "sensors/state_probe.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/error.hpp"
#include "base/system/cores.hpp"
#include "base/text.hpp"

namespace infermeter {
namespace {

// Fans and alerts are cooling devices too.
bool slows_a_processor(const std::string& cooling_type) {
  return std::ranges::any_of(
      std::array{"cpufreq", "devfreq", "-balanced", "Processor", "powerclamp", "idle"},
      [&](const char* word) { return contains(cooling_type, word); });
}

// These are the lowest bits of a Raspberry Pi's get_throttled, which tell of the present.
constexpr std::array firmware_reasons{"under-voltage", "the firmware's clock cap",
                                      "the firmware's throttling",
                                      "the firmware's soft temperature limit"};

}  // namespace

StateProbe::StateProbe(const sysfs::Path& root, const std::vector<int>& cores,
                       const std::vector<std::string>& devices) {
  find_clocks(root, cores);
  find_heat(root);
  find_guards(root);
  for (const std::string& device : devices) {
    try {
      const std::optional<NvidiaGpu> gpu = NvidiaGpu::behind(device);
      if (gpu && std::ranges::count(gpus_, gpu->index(), &NvidiaGpu::index) == 0)
        gpus_.push_back(*gpu);
    } catch (const Failure&) {
      // The runtime says what is wrong with its device.
    }
  }
}

// Cores of one kind are one clock, or a server would have hundreds.
void StateProbe::find_clocks(const sysfs::Path& root, const std::vector<int>& cores) {
  std::map<std::optional<std::int64_t>, std::vector<int>> kinds;
  for (const int core : cores) {
    const sysfs::Path cpu = sysfs::cpu_folder(root, core);
    if (exists(cpu / "cpufreq"))
      kinds[sysfs::number_in(cpu / "cpufreq/cpuinfo_max_freq")].push_back(core);
    for (sysfs::Path& count : sysfs::find(cpu, {"thermal_throttle/*_throttle_count"}))
      event_counts_.push_back(std::move(count));
  }
  for (const auto& [maximum, members] : kinds) {
    clocks_.push_back({"cpu" + format_cores(members), {}, 1e3});
    limits_.push_back({clocks_.back().name, {}, 1e3, maximum});
    for (const int core : members) {
      clocks_.back().files.push_back(sysfs::cpu_folder(root, core) / "cpufreq/scaling_cur_freq");
      limits_.back().files.push_back(sysfs::cpu_folder(root, core) / "cpufreq/scaling_max_freq");
    }
  }
  for (const sysfs::Path& gpu : sysfs::gpu_clock_folders(root)) {
    clocks_.push_back({gpu.filename(), {gpu / "cur_freq"}, 1e6});
    limits_.push_back({gpu.filename(), {gpu / "max_freq"}, 1e6, sysfs::highest_gpu_hertz(gpu)});
  }
}

void StateProbe::find_heat(const sysfs::Path& root) {
  const auto add = [](std::vector<Gauge>& gauges, const std::string& name, sysfs::Path file,
                      double per_unit) {
    auto gauge = std::ranges::find(gauges, name, &Gauge::name);
    if (gauge == gauges.end()) gauge = gauges.insert(gauge, {name, {}, per_unit});
    gauge->files.push_back(std::move(file));
  };
  for (const sysfs::Path& zone : sysfs::find(root, {"class/thermal/thermal_zone*"})) {
    const std::string type = sysfs::text_in(zone / "type");
    // A Jetson's PMIC reports a constant, of up to 100 °C.
    if (type.starts_with("PMIC")) continue;
    add(temperatures_, type.empty() ? zone.filename().string() : type, zone / "temp", 1e3);
  }
  for (const sysfs::Path& chip : sysfs::find(root, {"class/hwmon/hwmon*"})) {
    const std::string name = sysfs::text_in(chip / "name");
    if (has({"coretemp", "k10temp"}, name)) add(temperatures_, name, chip / "temp1_input", 1e3);
  }
  for (const sysfs::Path& cooler : sysfs::find(root, {"class/thermal/cooling_device*"})) {
    const std::string type = sysfs::text_in(cooler / "type");
    if (slows_a_processor(type)) add(brakes_, type, cooler / "cur_state", 1);
  }
}

// A Raspberry Pi's firmware and a Jetson's over-current guard lower the clocks unseen by cpufreq.
void StateProbe::find_guards(const sysfs::Path& root) {
  firmware_flags_ = sysfs::find(root, {"devices/platform/*firmware/get_throttled",
                                       "devices/platform/soc*/*firmware/get_throttled"});
  for (const sysfs::Path& chip : sysfs::find(root, {"class/hwmon/hwmon*"})) {
    if (sysfs::text_in(chip / "name") == "rpi_volt")
      brakes_.push_back({firmware_reasons[0], {chip / "in0_lcrit_alarm"}});
    for (const int guard : {1, 2, 3}) {
      const sysfs::Path count = chip / fmt::format("oc{}_event_cnt", guard);
      if (exists(count) && sysfs::text_in(chip / fmt::format("oc{}_throt_en", guard)) != "0")
        event_counts_.push_back(count);
    }
  }
}

MachineState StateProbe::read() const {
  // Zones that are switched off read as -256 °C or the like.
  const auto values_of = [](const std::vector<Gauge>& gauges, double above) {
    std::map<std::string, double> values;
    for (const auto& [name, files, per_unit, ceiling] : gauges) {
      std::optional<std::int64_t> highest;
      for (const sysfs::Path& file : files) highest = std::max(highest, sysfs::number_in(file));
      const double value = static_cast<double>(highest.value_or(0)) / per_unit;
      if (highest && value > above) values[name] = value;
    }
    return values;
  };
  MachineState state{values_of(clocks_, 0), values_of(limits_, 0), values_of(temperatures_, -40)};
  for (const auto& [name, level] : values_of(brakes_, 0)) state.throttled_by.push_back(name);
  for (const sysfs::Path& file : firmware_flags_) {
    const auto flags = std::strtoul(sysfs::text_in(file).c_str(), nullptr, 16);
    for (std::size_t bit = 0; bit < firmware_reasons.size(); ++bit) {
      if ((flags >> bit & 1U) != 0 && !has(state.throttled_by, firmware_reasons.at(bit)))
        state.throttled_by.emplace_back(firmware_reasons.at(bit));
    }
  }
  for (const sysfs::Path& file : event_counts_)
    state.throttle_events = state.throttle_events.value_or(0) + sysfs::number_in(file).value_or(0);
  for (const NvidiaGpu& gpu : gpus_) gpu.add_to(state);
  return state;
}

std::map<std::string, double> StateProbe::caps_mhz() const {
  const auto is_active = [](const sysfs::Path& file) { return sysfs::number_in(file) > 0; };
  for (const Gauge& brake : brakes_) {
    if (std::ranges::any_of(brake.files, is_active)) return {};
  }
  std::map<std::string, double> caps;
  for (const Gauge& limit : limits_) {
    std::optional<std::int64_t> lowest = limit.ceiling;
    for (const sysfs::Path& file : limit.files) {
      if (const auto value = sysfs::number_in(file))
        lowest = std::min(*value, lowest.value_or(*value));
    }
    if (lowest != limit.ceiling)
      caps[limit.name] = static_cast<double>(lowest.value()) / limit.per_unit;
  }
  return caps;
}

}  // namespace infermeter
