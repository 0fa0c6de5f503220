#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "base/clock.hpp"
#include "base/machine/machine_state.hpp"
#include "base/machine/platform.hpp"
#include "measure/worker_client.hpp"
#include "worker/meter.hpp"

namespace infermeter {

// Where a measurement happens.
struct Testbed {
  Launcher launcher;
  Clock& clock;
  Platform platform;
  std::function<std::unique_ptr<Meter>()> start_meter;
  std::function<MachineState()> read_state;
  std::map<std::string, double> pinned_mhz;
};

struct Progress {
  int rounds = 0;
  double budget_used = 0;  // This fraction is above 1 for a slow model.
  std::string pass;        // It is empty for the latency pass.
};
using ProgressListener = std::function<void(const Progress&)>;

}  // namespace infermeter
