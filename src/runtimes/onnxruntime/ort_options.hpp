#pragma once

#include <vector>

#include <onnxruntime_cxx_api.h>

#include "base/warning.hpp"
#include "runtimes/backend.hpp"

namespace infermeter::ort {

// The thread count and each `--option`, as session options. Doubts are added to `warnings`.
Ort::SessionOptions make_session_options(const RequestedSettings& settings,
                                         std::vector<Warning>& warnings);

}  // namespace infermeter::ort
