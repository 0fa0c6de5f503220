#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "model/ir/layers.hpp"
#include "model/shapes/known_tensor.hpp"

// This header has what an analysis knows of an IR's tensors, and its rules for each layer.
namespace infermeter::ir_format {

struct Value {
  Port port;
  std::optional<Shape> integers;
  std::vector<double> reals;  // Only a small constant has these.
  bool is_constant = false;   // OpenVINO computes it once, when it loads the model.
  // The value is expanded from these stored tensors, given as their places and element counts.
  std::map<std::size_t, std::int64_t> stored;
  bool is_quantised = false;           // It has passed through integers.
  DType narrow_type = DType::unknown;  // It is their type, if that has under eight bits.
  bool is_dequantising = false;        // It is a step on the way from those to real values.
  bool is_integer_product = false;
  bool is_stale = false;  // It depends on an input whose fixed size was replaced.
};

// A view is a layer with its operands. Reading what is unknown or absent throws a std::exception.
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
// Returns the outputs of a convolution, pooling, resizing, product or recurrent layer, or none.
std::vector<KnownTensor> layer_results(const LayerView& view);
// Sizes each of an Einsum's labels. Those of an ellipsis are digits, counted from its end.
std::map<char, std::int64_t> label_sizes(const LayerView& view);

using Values = std::vector<std::vector<Value>>;
// Returns the values that the layer gives to one of its bodies. The other layers have none yet.
Values first_values(const LayerView& view, const Body& body);
// Counts how often the layer runs the body, given all its `values`, unless the data decides.
std::optional<std::int64_t> count_passes(const LayerView& view, const Body& body,
                                         const Values& values);
void take_results(const Body& body, const Values& values, std::int64_t passes,
                  std::vector<Value>& outputs);

// Fills in where the output's values come from, and whether they are quantised.
void trace_values(const LayerView& view, Value& output);

bool is_recurrent(const std::string& type);
// Only a convolution, a matrix product or a recurrent layer has a slot for weights.
std::optional<std::size_t> weights_slot(const std::string& type);
Count count_macs(const LayerView& view, const std::vector<Value>& outputs);
// `claimed` has the places of the tensors that are counted already.
Count claim_parameters(const LayerView& view, const std::vector<Value>& outputs,
                       std::set<std::size_t>& claimed);

std::optional<Shape> working_axes(const LayerView& view);
Shape window_of(const LayerView& view);
std::optional<std::int64_t> channels_of_filters(const LayerView& view);
void add_uses(const LayerView& view, const Operator& node, std::vector<Use>& uses);

}  // namespace infermeter::ir_format
