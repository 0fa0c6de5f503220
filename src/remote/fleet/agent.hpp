#pragma once

#include <functional>

#include "base/machine/target.hpp"
#include "remote/rules.hpp"

namespace infermeter::fleet {

struct AgentSettings {
  Target server;
  std::string key;
  remote::Rules rules;  // Without a name, one is made of the host's.
};

// Takes the key's jobs one at a time, for ever. It never reads a job itself: infermeter-device
// does, in a process for each. Throws Failure if it cannot start.
[[noreturn]] void run_agent(AgentSettings settings,
                            const std::function<void(const std::string&)>& log);

}  // namespace infermeter::fleet
