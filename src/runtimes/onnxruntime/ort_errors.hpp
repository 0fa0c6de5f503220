#pragma once

#include <string>

namespace infermeter::ort {

// One of ONNX Runtime's messages as one line: the cause, without its source locations.
std::string explain(const std::string& message);

}  // namespace infermeter::ort
