#pragma once

#include "base/machine/target.hpp"
#include "executors/executor.hpp"

// The executor of each transport, which its own folder defines.
namespace infermeter {

// It keeps one connection, and makes a new one if that is lost.
std::unique_ptr<Executor> open_ssh_executor(const Target& board, const Access& access);

// The agents of a key count as one device, so they must be of one kind.
std::unique_ptr<Executor> open_fleet_executor(const Target& fleet, const Access& access);

// Jobs run here, in workers that time their blocks on the server.
std::unique_ptr<Executor> open_rpc_executor(const std::string& target, const Access& access);

}  // namespace infermeter
