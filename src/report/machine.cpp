#include "report/machine.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "report/table.hpp"

namespace infermeter {
namespace {

std::string known_parts(Row parts) {
  std::erase(parts, "");
  return parts.empty() ? "unknown" : join(parts);
}

}  // namespace

std::string format_machine(const Platform& platform, const std::vector<RuntimeStatus>& runtimes) {
  std::vector<Row> machine{
      {"cpu", known_parts({platform.cpu, platform.architecture})},
      {"cores",
       fmt::format("{}, of which {} are usable", platform.cores, platform.affinity.size())},
      {"governor",
       platform.governor.value_or(
           platform.kernel.empty() ? "unknown"
                                   : "none: the kernel shows no cpufreq, as in a virtual machine")},
      {"memory", platform.memory_bytes > 0 ? format_bytes(platform.memory_bytes) : "unknown"},
      {"system", known_parts({platform.os, platform.kernel})},
  };
  if (platform.power_mode) machine.push_back({"power mode", *platform.power_mode});
  if (platform.cpu_quota)
    machine.push_back({"quota", fmt::format("the time of {:g} cores", *platform.cpu_quota)});
  for (const auto& [name, value] : platform.clock_limits)
    machine.push_back({"clock limit", fmt::format("{}={}", name, value)});
  for (const auto& [name, value] : platform.variables)
    machine.push_back({"variable", fmt::format("{}={}", name, value)});
  std::vector<Row> rows{{"runtime", "version", "devices", "reads", "library"}};
  for (const RuntimeStatus& runtime : runtimes) {
    rows.push_back({runtime.name, runtime.version.value_or("missing"), join(runtime.devices),
                    join(runtime.formats), runtime.reason.value_or(runtime.library.value_or(""))});
  }
  return fmt::format("{}\n\n{}\n{}", one_line(platform.host), format_table(machine, "", "  "),
                     format_table(rows, "", "  "));
}

std::string format_sensors(const std::vector<SensorStatus>& sensors) {
  std::vector<Row> rows{{"sensor", "updates every", "covers"}};
  for (const SensorStatus& sensor : sensors) {
    const char* untimed = sensor.available ? "over 1 s" : "-";
    rows.push_back({sensor.name,
                    sensor.update_period_ms ? format_ms(*sensor.update_period_ms) : untimed,
                    sensor.reason.value_or(sensor.covers.value_or(""))});
  }
  return "\n" + format_table(rows, "", "  ");
}

}  // namespace infermeter
