#include "engine/selftest/selftest.hpp"

#include <cstdio>

#include <fmt/format.h>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "report/export/exports.hpp"
#include "report/machine.hpp"

namespace infermeter::cli {

Exit selftest_command(const Arguments& arguments) {
  using selftest::Check;
  CommandLine line("selftest",
                   "Check the clock, each runtime, device and sensor, and throttling, in a minute.",
                   R"(  infermeter selftest
  infermeter selftest --on ssh://pi@raspberrypi.local
  infermeter selftest --runtime onnxruntime=gpu-venv --device cuda:0 --json)");
  bool json = false;
  Request request;
  declare_json(line, json);
  declare_some(line, request,
               {"--runtime", "--device", "--precision", "--threads", "--option", "--on", "--sensor",
                "--meter", "--affinity", "--timeout", "--output-tolerance",
                "--allow-software-device", "--sysfs", "--ssh-config"});
  if (!line.parse(arguments)) return Exit::done;

  selftest::Findings found;
  ask_or_print_error(json, [&] {
    found = selftest::examine(request, [&](const Check& check) {
      if (json) return;
      fmt::print("{:<9}{:<21} {}\n", check.status, one_line(check.name), one_line(check.detail));
      std::fflush(stdout);
    });
  });
  Row failed;
  for (const Check& check : found.checks) {
    if (check.status == Check::failed) failed.push_back(check.name);
  }
  if (json) {
    fmt::print("{}", json_document({{"checks", found.checks},
                                    {"version", INFERMETER_VERSION},
                                    {"platform", found.platform},
                                    {"runtimes", found.runtimes},
                                    {"sensors", found.sensors}}));
  } else {
    fmt::print("\ninfermeter {} on {}{}", INFERMETER_VERSION,
               format_machine(found.platform, found.runtimes), format_sensors(found.sensors));
  }
  if (failed.empty()) return Exit::done;
  std::fflush(stdout);
  fmt::print(stderr, "error: the selftest failed: {}. Put all that it printed in a bug report.\n",
             one_line(join(failed)));
  return Exit::failed;
}

}  // namespace infermeter::cli
