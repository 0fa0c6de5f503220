#pragma once

#include <vector>

#include "model/graph.hpp"
#include "model/onnx/analysis/node_view.hpp"

namespace infermeter::onnx_format {

// Appends what the node requires of each input that is not constant.
void add_uses(const NodeView& view, std::vector<Use>& uses);

// Whether the work that the node does, or leaves for later nodes, depends on the inputs' values.
bool is_data_dependent(const NodeView& view);

}  // namespace infermeter::onnx_format
