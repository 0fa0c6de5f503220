#pragma once

#include <memory>
#include <optional>
#include <string>

#include "runtimes/backend.hpp"
#include "runtimes/rpc.hpp"

namespace infermeter {

// Loads the runtime's module and its library into this process, for good.
std::unique_ptr<Backend> open_backend(const std::string& runtime,
                                      const std::optional<std::string>& place);
std::unique_ptr<Backend> open_rpc_backend(const std::string& runtime,
                                          const std::optional<std::string>& place,
                                          const RpcServer& server);

}  // namespace infermeter
