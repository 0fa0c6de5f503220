#pragma once

#include "base/machine/target.hpp"
#include "executors/executor.hpp"

namespace infermeter {

// It keeps one connection, and makes a new one if that is lost.
std::unique_ptr<Executor> open_ssh_executor(const Target& board, const Access& access);

}  // namespace infermeter
