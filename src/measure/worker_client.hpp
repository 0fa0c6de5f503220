#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "worker/protocol.hpp"

namespace infermeter {

// The worker's process ended in the middle of a call.
class WorkerCrashed : public Failure {
 public:
  using Failure::Failure;
};

// A fresh worker, as a method sees it. It ends with this object.
class WorkerClient : public Worker {
 public:
  // A suspended worker uses no CPU, even if its runtime's threads spin.
  virtual void suspend() = 0;
  virtual void resume() = 0;
  // Both concern the thread that runs the model.
  virtual std::optional<int> last_core() = 0;
  virtual void confine_to(const std::vector<int>& cores) = 0;
};

// `timeout` bounds each load and each inference.
using Launcher = std::function<std::unique_ptr<WorkerClient>(Duration timeout)>;

// Starts infermeter-worker.
std::unique_ptr<WorkerClient> launch_worker_process(Duration timeout);

}  // namespace infermeter
