#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/graph.hpp"
#include "model/shapes/known_tensor.hpp"
#include "tflite_generated.h"

// A Network is a TensorFlow Lite file without its weights' values. Its indices are all checked.
namespace infermeter::tflite_format {

// This limits a file's operators and tensors, and a function's once its composites are expanded.
constexpr std::int64_t most_tflite_parts = 1'000'000;

// This describes a tensor's data. Tensors that share it, in any graph, have the same place.
struct Stored {
  std::size_t place = 0;
  std::int64_t elements = 0;
  DType dtype = DType::unknown;
};

struct Value {
  Port declared;
  Shape stored_shape;             // It has 1 where the declared size is open.
  std::optional<Stored> stored;   // The value holds this data, or is expanded from it.
  bool is_state = false;          // It is read from a variable.
  std::optional<Shape> shape;     // An analysis sets it for its own inputs.
  std::optional<Shape> integers;  // Only a small integer tensor has these.
};

struct Node {
  std::string op;  // A custom operator has its own name here.
  bool custom = false;
  std::vector<int> inputs;  // An optional input that is left out is -1.
  std::vector<int> outputs;
  schema::OptionsUnion options;
  std::optional<int> decomposition;  // A composite operator stands for this graph.
};

struct Subgraph {
  std::vector<Value> values;
  std::vector<int> inputs;
  std::vector<int> outputs;
  std::vector<Node> nodes;
};

struct Network {
  std::vector<Subgraph> graphs;
  std::size_t main = 0;  // This is the chosen signature's graph.
  std::vector<std::string> signatures;
  std::int64_t subnormal_weights = 0;
};

// Without a `signature`, the first is chosen. Throws BadInput.
Network parse_network(std::string_view bytes, const std::optional<std::string>& signature);
std::string builtin_name(int code);

// A view is a node with its operands. Reading what is unknown or absent throws a std::exception.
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
// Returns the outputs of a convolution, pooling, dense or recurrent layer, and none for others.
std::vector<KnownTensor> layer_results(const NodeView& view);

std::optional<Shape> working_axes(const NodeView& view);
Shape window_of(const NodeView& view);
void add_uses(const NodeView& view, std::vector<Use>& uses);

Count count_macs(const NodeView& view);
// Passes stored data on through the operators that only expand it.
void trace_stored(const NodeView& view);
// `claimed` has the places of the data that is counted already.
Count claim_parameters(const NodeView& view, std::set<std::size_t>& claimed);
// Returns nothing unless the node is a convolution or a matrix product.
std::optional<std::string> product_precision(const NodeView& view);

}  // namespace infermeter::tflite_format
