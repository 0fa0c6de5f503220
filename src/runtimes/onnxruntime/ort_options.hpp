#pragma once

#include <vector>

#include <onnxruntime_cxx_api.h>

#include "base/warning.hpp"
#include "runtimes/backend.hpp"
#include "runtimes/onnxruntime/ort_accelerator.hpp"

namespace infermeter::ort {

// The thread count and each `--option`, as session options. Those that the session does not know go
// to `of_provider`, if there is one. `library` is ONNX Runtime's own. Doubts are added to
// `warnings`.
Ort::SessionOptions make_session_options(const RequestedSettings& settings,
                                         const std::string& library, ProviderOptions* of_provider,
                                         std::vector<Warning>& warnings);

}  // namespace infermeter::ort
