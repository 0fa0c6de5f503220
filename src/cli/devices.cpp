#include <fmt/format.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "executors/executor.hpp"
#include "report/export/exports.hpp"
#include "report/machine.hpp"

namespace infermeter::cli {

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
             : format_machine(platform, runtimes) + format_sensors(sensors));
  });
  return Exit::done;
}

}  // namespace infermeter::cli
