#pragma once

#include <optional>
#include <string>

#include "model/graph.hpp"
#include "model/onnx/analysis/node_view.hpp"

namespace infermeter::onnx_format {

// Of a known operator's convolutions and matrix products, for the whole batch, without biases.
Count count_macs(const NodeView& view);

// What a convolution or matrix product multiplies in: "fp32", "int8", or "mixed" for quantised
// weights with floating activations. Nothing for other operators.
std::optional<std::string> product_precision(const NodeView& view, bool known_operator);

// Whether it is a quantised operator, although its result may be floating.
bool reads_integer_weights(const NodeView& view);

// Which axis of the first input is the batch, for an operator whose definition says.
std::optional<int> batch_axis_of(const onnx::NodeProto& node);

}  // namespace infermeter::onnx_format
