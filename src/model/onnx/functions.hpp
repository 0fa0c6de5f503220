#pragma once

#include "model/onnx/protos.hpp"

namespace infermeter::onnx_format {

// Replaces each call of a local function by its body. Throws BadInput, before any is replaced, if
// the functions nest too deeply or would add too many nodes.
void inline_functions(onnx::ModelProto& model);

}  // namespace infermeter::onnx_format
