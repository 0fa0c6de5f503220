#pragma once

#include <vector>

#include <onnxruntime_cxx_api.h>

#include "base/warning.hpp"
#include "runtimes/backend.hpp"
#include "runtimes/onnxruntime/ort_accelerator.hpp"

namespace infermeter::ort {

// Turns the thread count and each `--option` into session options. Unknown ones go to
// `of_provider`, if there is one. `library` is ONNX Runtime's own. Doubts are added to `warnings`.
Ort::SessionOptions make_session_options(const RequestedSettings& settings,
                                         const std::string& library, ProviderOptions* of_provider,
                                         std::vector<Warning>& warnings);

}  // namespace infermeter::ort
