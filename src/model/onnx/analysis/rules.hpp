#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/graph.hpp"
#include "model/onnx/analysis/node_view.hpp"

// The walker applies these rules to each node. Each group has a source file of its own.

namespace infermeter::onnx_format {

using Opsets = std::map<std::string, int>;  // By domain; the standard one is "".

// Fills in the types and shapes of the view's outputs, as far as they follow from its inputs.
// False if the operator is unknown.
bool infer_outputs(NodeView& view, const Opsets& opsets);

bool is_contrib(const onnx::NodeProto& node);

// As infer_outputs, and false for any other operator.
bool infer_contrib_outputs(NodeView& view);

struct AttentionSizes {
  std::int64_t batch = 0;
  std::int64_t queries = 0;
  std::int64_t keys = 0;         // With those of the cache.
  std::int64_t query_width = 0;  // Both widths are of all heads together.
  std::int64_t value_width = 0;
};

// Of Attention, QAttention, MultiHeadAttention and GroupQueryAttention. Throws a std::exception
// where a size is not known.
AttentionSizes attention_sizes(const NodeView& view);

// How many weights each stored element of this operand holds, as a byte holds two of four bits.
std::int64_t weights_per_element(const NodeView& view, int slot);

// The first output's contents, where it is small and follows from what is known. This evaluates
// the arithmetic on shapes that exporters leave in a graph, which shape inference alone does not.
// The output's type and shape must have been inferred.
std::optional<Tensor> fold(const NodeView& view);

// Operator::axes of the node.
std::optional<Shape> working_axes(const NodeView& view, int opset);

// Appends what the node requires of each input that is not constant.
void add_uses(const NodeView& view, std::vector<Use>& uses);

// Whether the work that the node does, or leaves for later nodes, depends on the inputs' values.
bool is_data_dependent(const NodeView& view);

// Of a known operator's convolutions and matrix products, for the whole batch, without biases.
Count count_macs(const NodeView& view);

// Returns what a convolution or a matrix product multiplies in, and nothing for other operators.
std::optional<std::string> product_precision(const NodeView& view, bool known_operator);

// Whether it is a quantised operator, although its result may be floating.
bool reads_integer_weights(const NodeView& view);

// Which axis of the first input is the batch, for an operator whose definition says.
std::optional<int> batch_axis_of(const onnx::NodeProto& node);

bool is_random(const std::string& op);

// Carries `sources`, `constant`, `from_given` and `dequantised_from` from the view's inputs to its
// outputs.
void trace_stored_tensors(NodeView& view);

// The elements of the stored tensors that this node is the first to use as weights, biases,
// scales or shifts. Shapes, running statistics and quantisation scales are not parameters.
Count claim_parameters(const NodeView& view, bool known_operator, bool model_has_initializers);

}  // namespace infermeter::onnx_format
