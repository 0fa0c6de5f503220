#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/graph.hpp"
#include "model/shapes/known_tensor.hpp"
#include "tflite_generated.h"

// A TensorFlow Lite file without its weights' values. Every index in it has been checked.
namespace infermeter::tflite_format {

// The most operators and tensors of a file, and of a function once its composites are expanded.
constexpr std::int64_t most_tflite_parts = 1'000'000;

// A tensor's data. Tensors that share it, in any graph, have the same place.
struct Stored {
  std::size_t place = 0;
  std::int64_t elements = 0;
  DType dtype = DType::unknown;
};

struct Value {
  Port declared;
  Shape stored_shape;             // With 1 where the declared size is open.
  std::optional<Stored> stored;   // The data that it holds, or is expanded from.
  bool is_state = false;          // It is read from a variable.
  std::optional<Shape> shape;     // At the inputs of an analysis.
  std::optional<Shape> integers;  // The contents of a small integer tensor.
};

struct Node {
  std::string op;  // A custom operator's own name.
  bool custom = false;
  std::vector<int> inputs;  // -1 where an optional one is left out.
  std::vector<int> outputs;
  schema::OptionsUnion options;
  std::optional<int> decomposition;  // The graph that a composite operator stands for.
};

struct Subgraph {
  std::vector<Value> values;
  std::vector<int> inputs;
  std::vector<int> outputs;
  std::vector<Node> nodes;
};

struct Network {
  std::vector<Subgraph> graphs;
  std::size_t main = 0;  // That of the chosen signature.
  std::vector<std::string> signatures;
  std::int64_t subnormal_weights = 0;
};

// Without a `signature`, the first is chosen. Throws BadInput.
Network parse_network(std::string_view bytes, const std::optional<std::string>& signature);
std::string builtin_name(int code);

// A node with its operands. What is unknown or absent throws a std::exception when it is read.
struct NodeView {
  const Node& node;
  std::vector<Value>& values;

  bool has_input(std::size_t slot) const {
    return slot < node.inputs.size() && node.inputs[slot] >= 0;
  }
  Value& input(std::size_t slot) const { return values.at(node.inputs.at(slot)); }
  Value& output(std::size_t slot = 0) const { return values.at(node.outputs.at(slot)); }
  const Shape& shape(std::size_t slot) const { return input(slot).shape.value(); }
  const Shape& integers(std::size_t slot) const { return input(slot).integers.value(); }
  KnownTensor known(std::size_t slot) const { return {shape(slot), input(slot).integers}; }
  // A node has no name, and goes by its first output's.
  std::string name() const { return node.outputs.empty() ? node.op : output().declared.name; }
  std::string describe() const { return node.op + " '" + name() + "'"; }
};

template <typename Options>
Options or_default(const Options* options) {
  return options == nullptr ? Options{} : *options;
}

// Sets the outputs' shapes, where they follow. Throws BadInput where the inputs cannot fit.
void infer_shapes(const NodeView& view);
// The outputs of a convolution, pooling, dense or recurrent layer. Empty for other operators.
std::vector<KnownTensor> layer_results(const NodeView& view);

// For Operator::axes.
std::optional<Shape> working_axes(const NodeView& view);
void add_uses(const NodeView& view, std::vector<Use>& uses);

Count count_macs(const NodeView& view);
// Passes stored data on through the operators that only expand it.
void trace_stored(const NodeView& view);
// `claimed` has the places of the data that is counted already.
Count claim_parameters(const NodeView& view, std::set<std::size_t>& claimed);
// Nothing unless the node is a convolution or a matrix product.
std::optional<std::string> product_precision(const NodeView& view);

}  // namespace infermeter::tflite_format
