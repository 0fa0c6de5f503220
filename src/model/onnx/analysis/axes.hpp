#pragma once

#include "model/onnx/analysis/node_view.hpp"

namespace infermeter::onnx_format {

// Operator::axes of the node.
std::optional<Shape> working_axes(const NodeView& view, int opset);

}  // namespace infermeter::onnx_format
