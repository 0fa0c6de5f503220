#pragma once

#include "base/machine/target.hpp"
#include "executors/executor.hpp"

namespace infermeter {

// Jobs run here, in workers that time their blocks on the server.
std::unique_ptr<Executor> open_rpc_executor(const std::string& target, const Access& access);

}  // namespace infermeter
