#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtimes/backend.hpp"
#include "runtimes/litert/litert_api.hpp"
#include "runtimes/litert/litert_options.hpp"
#include "runtimes/profiling.hpp"

namespace infermeter::litert {

// `folder` has the accelerators' libraries.
std::unique_ptr<ProfiledModel> load_model(const Api& api, const std::string& folder,
                                          const RequestedSettings& settings,
                                          const std::vector<TensorSpec>& inputs,
                                          Profiler profiler = Profiler::off);

// Returns the cause of a failure from what LiteRT printed, or else `fallback`.
std::string explain(const std::string& log, const std::string& fallback);

}  // namespace infermeter::litert
