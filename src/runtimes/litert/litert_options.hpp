#pragma once

#include "runtimes/backend.hpp"
#include "runtimes/litert/litert_api.hpp"

namespace infermeter::litert {

// With `traced`, the profiler is on, and what the GPU leaves stays as the file's own operators.
Owned make_options(const Api& api, const RequestedSettings& settings, bool traced);

}  // namespace infermeter::litert
