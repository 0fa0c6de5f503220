#pragma once

#include "runtimes/backend.hpp"
#include "runtimes/litert/litert_api.hpp"

namespace infermeter::litert {

// Under `tracing`, what an accelerator leaves stays as the file's own operators.
enum class Profiler { off, on, tracing };

bool uses_xnnpack(const RequestedSettings& settings);
bool uses_gpu(const RequestedSettings& settings);
Owned make_options(const Api& api, const RequestedSettings& settings, Profiler profiler);

}  // namespace infermeter::litert
