#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/graph.hpp"
#include "model/onnx/analysis/node_view.hpp"

// The walker applies these rules to each node. Their definitions are spread over this folder.

namespace infermeter::onnx_format {

using Opsets = std::map<std::string, int>;  // The key is a domain; the standard one is "".

// Fills in the types and shapes of the view's outputs, as far as they follow from its inputs.
// Returns false if the operator is unknown.
bool infer_outputs(NodeView& view, const Opsets& opsets);

bool is_contrib(const onnx::NodeProto& node);

// Does the same for ONNX Runtime's own operators whose shapes are those of no standard one.
bool infer_contrib_outputs(NodeView& view);

struct AttentionSizes {
  std::int64_t batch = 0;
  std::int64_t queries = 0;
  std::int64_t keys = 0;         // The keys include those of the cache.
  std::int64_t query_width = 0;  // Both widths cover all heads together.
  std::int64_t value_width = 0;
};

// Sizes an Attention, QAttention, MultiHeadAttention or GroupQueryAttention node. Throws a
// std::exception where a size is not known.
AttentionSizes attention_sizes(const NodeView& view);

// Counts the weights in each stored element of this operand, as a byte holds two of four bits.
std::int64_t weights_per_element(const NodeView& view, int slot);

// Returns the first output's contents, where it is small and follows from what is known. This
// evaluates the arithmetic on shapes that exporters leave in a graph, which shape inference alone
// does not. The output's type and shape must have been inferred.
std::optional<Tensor> fold(const NodeView& view);

std::optional<Shape> working_axes(const NodeView& view, int opset);

// Appends what the node requires of each input that is not constant.
void add_uses(const NodeView& view, std::vector<Use>& uses);

// Tells whether the node's work, or what it leaves for later nodes, depends on the inputs' values.
bool is_data_dependent(const NodeView& view);

// Counts a known operator's convolutions and matrix products, for the whole batch, without biases.
Count count_macs(const NodeView& view);

// Returns what a convolution or a matrix product multiplies in, and nothing for other operators.
std::optional<std::string> product_precision(const NodeView& view, bool known_operator);

// Tells whether the operator is quantised, although its result may be floating.
bool reads_integer_weights(const NodeView& view);

// Returns the first input's batch axis, if the operator's definition names one.
std::optional<int> batch_axis_of(const onnx::NodeProto& node);

bool is_random(const std::string& op);

// Carries `sources`, `constant`, `from_given` and `dequantised_from` from the view's inputs to its
// outputs.
void trace_stored_tensors(NodeView& view);

// Counts the elements of the stored tensors that this node is the first to use as weights, biases,
// scales or shifts. Shapes, running statistics and quantisation scales are not parameters.
Count claim_parameters(const NodeView& view, bool known_operator, bool model_has_initializers);

}  // namespace infermeter::onnx_format
