#pragma once

#include "model/graph.hpp"
#include "model/onnx/analysis/node_view.hpp"

namespace infermeter::onnx_format {

bool is_random(const std::string& op);

// Carries `sources`, `constant`, `from_given` and `dequantised_from` from the view's inputs to its
// outputs.
void trace_stored_tensors(NodeView& view);

// The elements of the stored tensors that this node is the first to use as weights, biases,
// scales or shifts. Shapes, running statistics and quantisation scales are not parameters.
Count claim_parameters(const NodeView& view, bool known_operator, bool model_has_initializers);

}  // namespace infermeter::onnx_format
