#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "model/ir/layers.hpp"
#include "model/shapes/known_tensor.hpp"

// What an analysis knows of an IR's tensors, and the rules that it applies to each layer.
namespace infermeter::ir_format {

struct Value {
  Port port;
  std::optional<Shape> integers;
  std::vector<double> reals;  // Of a small constant.
  bool is_constant = false;   // OpenVINO computes it once, when it loads the model.
  // The stored tensors that it is expanded from: each one's place, and its number of elements.
  std::map<std::size_t, std::int64_t> stored;
  bool is_quantised = false;           // It has passed through integers.
  DType narrow_type = DType::unknown;  // Those integers' type, if they have under eight bits.
  bool is_dequantising = false;        // It is a step on the way from those to real values.
  bool is_integer_product = false;
  bool is_stale = false;  // It depends on an input whose fixed size was replaced.
};

// A layer with its operands. What is unknown or absent throws a std::exception when it is read.
struct LayerView {
  const Layer& layer;
  std::vector<const Value*> inputs;

  const Value& input(std::size_t slot) const { return *inputs.at(slot); }
  Shape shape(std::size_t slot) const { return input(slot).port.shape().value(); }
  const Shape& integers(std::size_t slot) const { return input(slot).integers.value(); }
  KnownTensor known(std::size_t slot) const { return {shape(slot), input(slot).integers}; }
};

// Sets the shapes and integers of the `outputs`, which come with the file's own shapes.
void infer_shapes(const LayerView& view, std::vector<Value>& outputs);
// The outputs of a convolution, pooling, resizing, product or recurrent layer. Empty for others.
std::vector<KnownTensor> layer_results(const LayerView& view);
// The size of each of an Einsum's labels. Those of an ellipsis are digits, counted from its end.
std::map<char, std::int64_t> label_sizes(const LayerView& view);

// The values of each layer of a graph.
using Values = std::vector<std::vector<Value>>;
// Those that the layer gives to one of its bodies, with nothing yet for the other layers.
Values first_values(const LayerView& view, const Body& body);
// How often the layer runs the body, whose `values` are all there. Nothing if the data decides.
std::optional<std::int64_t> count_passes(const LayerView& view, const Body& body,
                                         const Values& values);
void take_results(const Body& body, const Values& values, std::int64_t passes,
                  std::vector<Value>& outputs);

// Fills in where the output's values come from, and whether they are quantised.
void trace_values(const LayerView& view, Value& output);

bool is_recurrent(const std::string& type);
// The slot of the weights, if the layer is a convolution, a matrix product or a recurrent one.
std::optional<std::size_t> weights_slot(const std::string& type);
Count count_macs(const LayerView& view, const std::vector<Value>& outputs);
// `claimed` has the places of the tensors that are counted already.
Count claim_parameters(const LayerView& view, const std::vector<Value>& outputs,
                       std::set<std::size_t>& claimed);

// For Operator::axes.
std::optional<Shape> working_axes(const LayerView& view);
void add_uses(const LayerView& view, const Operator& node, std::vector<Use>& uses);

}  // namespace infermeter::ir_format
