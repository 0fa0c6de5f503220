#include <fmt/format.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "executors/executor.hpp"
#include "report/export/exports.hpp"
#include "report/table.hpp"

namespace infermeter::cli {
namespace {

std::string known(Row parts) {
  std::erase(parts, "");
  return parts.empty() ? "unknown" : join(parts);
}

std::string as_text(const Platform& platform, const std::vector<RuntimeStatus>& runtimes) {
  std::vector<Row> machine{
      {"cpu", known({platform.cpu, platform.architecture})},
      {"cores",
       fmt::format("{}, of which {} are usable", platform.cores, platform.affinity.size())},
      {"governor",
       platform.governor.value_or(
           platform.kernel.empty() ? "unknown"
                                   : "none: the kernel shows no cpufreq, as in a virtual machine")},
      {"memory", platform.memory_bytes > 0 ? format_bytes(platform.memory_bytes) : "unknown"},
      {"system", known({platform.os, platform.kernel})},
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

std::string sensors_as_text(const std::vector<SensorStatus>& sensors) {
  std::vector<Row> rows{{"sensor", "updates every", "covers"}};
  for (const SensorStatus& sensor : sensors) {
    const char* untimed = sensor.available ? "over 1 s" : "-";
    rows.push_back({sensor.name,
                    sensor.update_period_ms ? format_ms(*sensor.update_period_ms) : untimed,
                    sensor.reason.value_or(sensor.covers.value_or(""))});
  }
  return "\n" + format_table(rows, "", "  ");
}

}  // namespace

Exit devices_command(const Arguments& arguments) {
  CommandLine line(
      "devices",
      "Show the machine, each install of each runtime, each power sensor, and what is missing.",
      "  infermeter devices\n  infermeter devices --on ssh://pi@raspberrypi.local --json");
  bool json = false;
  Request request;
  const std::string& sysfs = request.sysfs;
  std::string target = "local";
  declare_json(line, json);
  declare_some(line, request, {"--sysfs", "--ssh-config"});
  std::optional<std::string> meter;
  line.option("--meter", "COMMAND", "Try this external meter too", [&](const std::string& text) {
    if (meter.emplace(trimmed(text)).empty()) throw BadInput("it needs a command");
  });
  line.option("--on", "TARGET", "The machine to show (local)",
              [&](const std::string& text) { target = text; });
  if (!line.parse(arguments)) return Exit::done;
  if (target == "local") require_sysfs(sysfs);

  const std::unique_ptr<Executor> executor = open_executor(target, request.access);
  ask_or_print_error(json, [&] {
    const Platform platform = executor->platform(sysfs);
    const std::vector<RuntimeStatus> runtimes = executor->runtimes();
    const std::vector<SensorStatus> sensors = executor->sensors(sysfs, meter);
    fmt::print(
        "{}",
        json ? json_document({{"platform", platform}, {"runtimes", runtimes}, {"sensors", sensors}})
             : as_text(platform, runtimes) + sensors_as_text(sensors));
  });
  return Exit::done;
}

}  // namespace infermeter::cli
