#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json_fwd.hpp"
#include "measure/worker_client.hpp"
#include "record/job.hpp"

namespace infermeter {

// One install of a runtime, or the lack of any.
struct RuntimeStatus {
  std::string name;
  bool available = false;
  std::optional<std::string> reason;  // Why not, with the remedy.
  std::optional<std::string> version;
  std::optional<std::string> library;
  std::vector<std::string> formats;
  std::vector<std::string> devices;
};
INFERMETER_DECLARE_JSON(RuntimeStatus);

// What a point would run on. A part that cannot be opened is absent.
struct Installation {
  std::optional<RuntimeBuild> runtime;
  std::optional<Placement> device;  // The CPU has none.
};
INFERMETER_DECLARE_JSON(Installation);

Installation find_installation(const Launcher& launcher, const Point& point, const Method& method);

// Opens every install on this machine, each in a worker.
std::vector<RuntimeStatus> survey_runtimes(const Launcher& launcher);

}  // namespace infermeter
