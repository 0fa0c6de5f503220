#pragma once

#include <string>

namespace infermeter::ort {

// Turns one of ONNX Runtime's messages into one line: the cause, without its source locations.
std::string explain(const std::string& message);

}  // namespace infermeter::ort
