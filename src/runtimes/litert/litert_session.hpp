#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtimes/backend.hpp"
#include "runtimes/litert/litert_api.hpp"

namespace infermeter::litert {

// `folder` has the accelerators' libraries.
std::unique_ptr<Session> open_session(const Api& api, const std::string& folder,
                                      const RequestedSettings& settings,
                                      const std::vector<TensorSpec>& inputs);

// The cause of a failure, from what LiteRT printed, or else `fallback`.
std::string explain(const std::string& log, const std::string& fallback);

}  // namespace infermeter::litert
