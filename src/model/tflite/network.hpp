#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/graph.hpp"
#include "tflite_generated.h"

// A TensorFlow Lite file without its weights' values. Every index in it has been checked.
namespace infermeter::tflite_format {

struct Value {
  Port declared;
  Shape stored_shape;  // With 1 where the declared size is open.
  bool constant = false;
  bool counted = false;
  int stored_as = -1;             // The tensor in the file that this one is expanded from.
  std::optional<Shape> shape;     // At the inputs of an analysis.
  std::optional<Shape> integers;  // The contents of a small integer tensor.
};

struct Node {
  std::string op;  // A custom operator's own name.
  bool custom = false;
  std::vector<int> inputs;  // -1 where an optional one is left out.
  std::vector<int> outputs;
  schema::OptionsUnion options;
};

struct Subgraph {
  std::vector<Value> values;
  std::vector<int> inputs;
  std::vector<int> outputs;
  std::vector<Node> nodes;
};

struct Network {
  std::vector<Subgraph> graphs;
  std::size_t main = 0;  // That of the first signature.
  std::vector<std::string> signatures;
  std::int64_t subnormal_weights = 0;
};

// Throws BadInput.
Network parse_network(std::string_view bytes);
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
  // A node has no name, and goes by its first output's.
  std::string name() const { return node.outputs.empty() ? node.op : output().declared.name; }
  std::string describe() const { return node.op + " '" + name() + "'"; }
};

// Sets the outputs' shapes, where they follow. Throws BadInput where the inputs cannot fit.
void infer_shapes(const NodeView& view);

Count count_macs(const NodeView& view);
// Each stored tensor is claimed once.
Count claim_parameters(const NodeView& view);
// Nothing unless the node is a convolution or a matrix product.
std::optional<std::string> product_precision(const NodeView& view);

}  // namespace infermeter::tflite_format
