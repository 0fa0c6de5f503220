#pragma once

#include "base/machine/target.hpp"
#include "executors/executor.hpp"

namespace infermeter {

// The agents of a key count as one device, so they must be of one kind.
std::unique_ptr<Executor> open_fleet_executor(const Target& fleet, const Access& access);

}  // namespace infermeter
