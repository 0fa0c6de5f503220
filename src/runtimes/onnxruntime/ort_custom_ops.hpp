#pragma once

#include <string>

#include <onnxruntime_cxx_api.h>

namespace infermeter::ort {

// Lets the session use the operators of a library. Throws Refusal if that does not load.
void register_custom_ops(Ort::SessionOptions& options, const std::string& library);

}  // namespace infermeter::ort
