#pragma once

#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "base/json_fwd.hpp"
#include "base/system/child_process.hpp"

namespace infermeter {

// A running infermeter-worker, and the calls to it.
class WorkerConnection {
 public:
  // The role is "meter" or "clocks". Without one, the worker holds a runtime.
  explicit WorkerConnection(const std::string& role = "");

  // Throws the worker's Failure, WorkerCrashed, or ChannelTimeout once the worker has been ended.
  Json call(std::string_view name, Json argument, std::string_view activity, Duration timeout);

  ChildProcess& process() { return process_; }

 private:
  ChildProcess process_;
};

}  // namespace infermeter
