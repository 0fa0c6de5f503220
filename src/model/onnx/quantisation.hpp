#pragma once

#include <optional>
#include <string>

#include "base/tensors/quantisation.hpp"

namespace onnx {
class GraphProto;
}

namespace infermeter::onnx_format {

// Of an input or output that a QuantizeLinear or DequantizeLinear node with one scale touches.
std::optional<Quantisation> quantisation_of(const onnx::GraphProto& graph, const std::string& name);

}  // namespace infermeter::onnx_format
