#pragma once

#include <memory>

#include "model/formats.hpp"
#include "model/onnx/protos.hpp"

namespace infermeter::onnx_format {

// The nodes must be in order, and the initializers need only their shapes.
std::shared_ptr<const Model> model_from(onnx::ModelProto&& proto);

}  // namespace infermeter::onnx_format
