#pragma once

#include <optional>

#include "model/onnx/analysis/node_view.hpp"

namespace infermeter::onnx_format {

// The first output's contents, where it is small and follows from what is known. This evaluates
// the arithmetic on shapes that exporters leave in a graph, which shape inference alone does not.
// The output's type and shape must have been inferred.
std::optional<Tensor> fold(const NodeView& view);

}  // namespace infermeter::onnx_format
