#pragma once

#include <functional>
#include <memory>
#include <string>

#include "worker/meter.hpp"

namespace infermeter::remote {

// What jobs and records call the --meter of an agent's owner. Its command may hold a token, and so
// may whatever that command prints, so neither leaves the device.
constexpr const char* owners_meter_name = "meter";
constexpr const char* owners_meter_failure = "the agent's --meter failed, and its log says why";

// Runs `command` in place of a request's meter, and gives its errors only to `tell_owner`.
std::unique_ptr<Meter> as_owners_meter(std::unique_ptr<Meter> meter, std::string command,
                                       std::function<void(const std::string&)> tell_owner);

}  // namespace infermeter::remote
