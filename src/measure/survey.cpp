#include "measure/survey.hpp"

#include "base/json.hpp"
#include "base/machine/target.hpp"
#include "measure/loading.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter {
namespace {

RuntimeStatus try_install(const Launcher& launcher, const RuntimeDeclaration& runtime,
                          const std::optional<std::string>& library) {
  RuntimeStatus status{.name = runtime.name, .library = library, .formats = runtime.formats};
  try {
    const auto [worker, build] =
        open_worker(launcher, {.runtime = runtime.name, .runtime_path = library}, {});
    status.version = build.version;
    status.devices = worker->devices();
    status.available = true;
  } catch (const Failure& failure) {
    status.reason = failure.what();
  }
  return status;
}

}  // namespace

INFERMETER_DEFINE_JSON(Installation, runtime, device)
INFERMETER_DEFINE_JSON(RuntimeStatus, name, available, reason, version, library, formats, devices)

Installation find_installation(const Launcher& launcher, const Point& point, const Method& method) {
  Installation found;
  try {
    // A short --timeout is about the model, unless it also bounds the wait for a server.
    const auto [worker, build] =
        open_worker(launcher, point, is_over_rpc(point.target) ? method : Method{});
    found.runtime = build;
    if (point.device == "cpu") return found;
    found.device = worker->identify({.model_precision = "fp32",
                                     .device = point.device,
                                     .precision = "fp32",
                                     .allow_software_device = method.allow_software_device});
  } catch (const Failure&) {
    // Measuring the point finds the reason again, and records it.
  }
  return found;
}

std::vector<RuntimeStatus> survey_runtimes(const Launcher& launcher) {
  std::vector<RuntimeStatus> statuses;
  for (const RuntimeDeclaration& runtime : declared_runtimes()) {
    const auto installs = find_installs(runtime);
    if (installs.empty()) statuses.push_back(try_install(launcher, runtime, std::nullopt));
    for (const auto& library : installs) {
      statuses.push_back(try_install(launcher, runtime, library.string()));
    }
  }
  return statuses;
}

}  // namespace infermeter
