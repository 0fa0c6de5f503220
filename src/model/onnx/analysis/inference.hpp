#pragma once

#include <map>
#include <string>

#include "model/onnx/analysis/node_view.hpp"

namespace infermeter::onnx_format {

using Opsets = std::map<std::string, int>;  // By domain; the standard one is "".

// Fills in the types and shapes of the view's outputs, as far as they follow from its inputs.
// False if the operator is unknown.
bool infer_outputs(NodeView& view, const Opsets& opsets);

}  // namespace infermeter::onnx_format
