#pragma once

#include <functional>
#include <memory>
#include <string>

#include "passes/spec.hpp"
#include "remote/model_cache.hpp"
#include "worker/meter.hpp"

namespace infermeter::remote {

// What --allow takes.
const std::vector<std::string>& known_allowances();

// The terms on which a device takes a job. They come from its SSH user or from its agent's owner,
// and never from the job.
struct Rules {
  std::string name;  // This names the device.
  std::vector<std::string> allowed;
  std::int64_t cache_bytes = default_cache_bytes;
  std::optional<std::string> sysfs;  // This replaces the job's.
  std::optional<std::string> meter;  // It serves a job that wants energy and names no source.

  bool lends_meter_to(const Method& method) const {
    return meter && any_pass(method, &PassSpec::needs_power_sensor) && !method.sensor &&
           !method.meter;
  }
  // Adapts the job. Both throw Failure for what is not allowed.
  void impose_on(Job& job) const;
  void check_model(const std::filesystem::path& file, const Parcel& parcel) const;
};
INFERMETER_DECLARE_JSON(Rules);

// What jobs and records call the --meter of an agent's owner. Its command may hold a token, and so
// may whatever that command prints, so neither leaves the device.
constexpr const char* owners_meter_name = "meter";
constexpr const char* owners_meter_failure = "the agent's --meter failed, and its log says why";

// Runs `command` in place of a request's meter, and gives its errors only to `tell_owner`.
std::unique_ptr<Meter> as_owners_meter(std::unique_ptr<Meter> meter, std::string command,
                                       std::function<void(const std::string&)> tell_owner);

}  // namespace infermeter::remote
