#include "model/ir/reader.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "model/ir/batch.hpp"
#include "model/ir/layers.hpp"
#include "model/shape_rules.hpp"

namespace infermeter::ir_format {
namespace {

using Strings = std::vector<std::string>;

const Strings convolutions{"Convolution", "GroupConvolution"};
const Strings deconvolutions{"ConvolutionBackpropData", "GroupConvolutionBackpropData"};
const Strings recurrent{"LSTMCell",     "GRUCell",     "RNNCell",
                        "LSTMSequence", "GRUSequence", "RNNSequence"};
// The output holds the first input's values, or some of them.
const Strings rearranging{"Convert",   "Reshape", "Squeeze",      "Unsqueeze", "Transpose",
                          "Broadcast", "Slice",   "StridedSlice", "Tile"};

bool is_product(const std::string& type) {
  return type == "MatMul" || has(convolutions, type) || has(deconvolutions, type) ||
         has(recurrent, type);
}

struct Value {
  Port port;
  std::optional<std::size_t> constant;  // The layer that stores what this is expanded from.
  bool is_quantised = false;            // It has passed through integers.
};

class Walk {
 public:
  Walk(const Layers& layers, const std::vector<Port>& inputs) : layers_(layers), inputs_(inputs) {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Port& declared = layers.in_order[layers.parameters[i]].outputs[0];
      std::optional<Shape> shape = inputs[i].shape();
      if (shape == declared.shape()) continue;
      resized_ = resized_ || declared.shape();
      if (!shape || !declared.dimensions || shape->empty()) continue;
      for (std::size_t axis = 1; axis < shape->size(); ++axis) {
        stale_ =
            stale_ || (*declared.dimensions)[axis].size.value_or((*shape)[axis]) != (*shape)[axis];
      }
    }
  }

  Graph run() {
    for (const Layer& layer : layers_.in_order) visit(layer);
    for (const std::size_t result : layers_.results)
      graph_.outputs.push_back(input(layers_.in_order[result], 0).port);
    graph_.precision = overall_precision(precisions_, inputs_, graph_.outputs);
    return std::move(graph_);
  }

 private:
  const Value& input(const Layer& layer, std::size_t slot) const {
    const auto [source, output] = layer.inputs.at(slot);
    return values_[source][output];
  }
  Shape shape(const Layer& layer, std::size_t slot) const {
    return input(layer, slot).port.shape().value();
  }

  void visit(const Layer& layer) {
    const std::size_t position = values_.size();
    std::vector<Value> outputs;
    for (const Port& port : layer.outputs) outputs.push_back(trace(layer, port, position));
    values_.push_back(outputs);
    if (layer.type == "Parameter" || layer.type == "Const" || layer.type == "Result") return;

    Operator node{layer.name,
                  layer.type,
                  {},
                  {},
                  count_macs(layer, outputs),
                  claim_parameters(layer, outputs)};
    for (std::size_t slot = 0; slot < layer.inputs.size(); ++slot) {
      node.inputs.push_back(input(layer, slot).port.name);
      node.input_extents.push_back(input(layer, slot).port.extent());
    }
    for (const Value& output : outputs) node.outputs.push_back(output.port);
    if (layer.type == "FakeQuantize") node.conversion = Operator::Conversion::rounds;
    // What only expands a constant is folded away on loading.
    if ((!outputs.empty() && outputs[0].constant) || dequantises(layer))
      node.conversion = Operator::Conversion::dequantises;
    node.in_integers = computes_in_integers(layer);
    note(layer, node);
    graph_.operators.push_back(std::move(node));
  }

  Value trace(const Layer& layer, const Port& port, std::size_t position) const {
    if (layer.type == "Const")
      return {port, position, bits_per_element(port.dtype) <= 8 && port.dtype != DType::boolean};
    if (layer.type == "Parameter") {
      return {
          inputs_.at(std::ranges::find(layers_.parameters, position) - layers_.parameters.begin())};
    }
    Value value{port};
    if (layer.inputs.empty()) return value;
    const Value& first = input(layer, 0);
    const bool all_constant = std::ranges::all_of(layer.inputs, [&](const auto& source) {
      return values_[source.layer][source.output].constant.has_value();
    });
    // A bias is reshaped by sizes that are computed from another tensor's rank.
    if (all_constant || (first.constant && layer.type == "Reshape")) {
      // A factor may come before what it scales.
      const auto size = [](const Value& each) {
        return element_count(each.port.shape().value_or(Shape{}));
      };
      const bool second = layer.type == "Multiply" && layer.inputs.size() > 1 &&
                          size(input(layer, 1)) > size(first);
      const Value& stored = input(layer, second ? 1 : 0);
      return {port, stored.constant, stored.is_quantised || layer.type == "FakeQuantize"};
    }
    const bool keeps_values =
        has(rearranging, layer.type) || layer.type == "MaxPool" || layer.type == "Concat";
    value.is_quantised =
        layer.type == "FakeQuantize" || (first.is_quantised && keeps_values) || dequantises(layer);
    follow_batch(layer, value.port);
    return value;
  }

  const Layer& producer(const Layer& layer) const {
    return layers_.in_order[layer.inputs.at(0).layer];
  }

  // An ONNX file's DequantizeLinear becomes a Convert, a Subtract and a Multiply.
  bool dequantises(const Layer& layer) const {
    if (layer.inputs.empty() || !input(layer, 0).is_quantised) return false;
    if (layer.type == "Convert") return true;
    return has({"Subtract", "Multiply"}, layer.type) && layer.inputs.size() == 2 &&
           input(layer, 1).constant && producer(layer).type != "Multiply" &&
           dequantises(producer(layer));
  }

  // A product of quantised values, or its bias.
  bool computes_in_integers(const Layer& layer) const {
    if (layer.inputs.size() < 2) return false;
    if (is_product(layer.type)) return input(layer, 0).is_quantised && input(layer, 1).is_quantised;
    return layer.type == "Add" && input(layer, 1).constant && is_product(producer(layer).type) &&
           computes_in_integers(producer(layer));
  }

  // A global pooling's axes are a range up to the rank, of which only the first could be the batch.
  bool is_rising_range(std::size_t position) const {
    const Layer& layer = layers_.in_order[position];
    const auto is_positive = [&](std::size_t slot) {
      const auto& values = layers_.in_order[layer.inputs[slot].layer].integers;
      return values && values->size() == 1 && values->front() > 0;
    };
    return layer.type == "Range" && layer.inputs.size() == 3 && is_positive(0) && is_positive(2);
  }

  // A stored shape holds while the layer's inputs have theirs. Beyond that, only the batch is
  // followed.
  void follow_batch(const Layer& layer, Port& port) const {
    std::vector<Dimension>& dimensions = port.dimensions.value();
    std::vector<Operand> operands;
    bool as_stored = true;
    for (const auto& [source, output] : layer.inputs) {
      const std::optional<Shape> now = values_[source][output].port.shape();
      as_stored = as_stored && now == layers_.in_order[source].outputs[output].shape();
      if (layer.type.starts_with("Reduce") && is_rising_range(source)) {
        operands.push_back(
            {{}, layers_.in_order[layers_.in_order[source].inputs[0].layer].integers});
      } else if (now) {
        operands.push_back({*now, layers_.in_order[source].integers});
      }
    }
    // A shape that is an operand keeps its own shape when its values change.
    const bool is_sized_by_values =
        !is_integer(port.dtype) && has({"Reshape", "Broadcast", "Tile", "Interpolate"}, layer.type);
    const bool holds =
        !resized_ ? port.shape().has_value() : as_stored && port.shape() && !is_sized_by_values;
    if (dimensions.empty() || layer.type == "ShapeOf" || (holds && !stale_)) return;
    const std::optional<Shape> others =
        Port{.dimensions = std::vector(dimensions.begin() + 1, dimensions.end())}.shape();
    const bool is_known = others && !stale_ && operands.size() == layer.inputs.size();
    dimensions[0].size = is_known ? leading_size(layer, operands, *others) : std::nullopt;
    for (Dimension& dimension : dimensions) {
      if (!dimensions[0].size) dimension.size.reset();
    }
  }

  Count count_macs(const Layer& layer, const std::vector<Value>& outputs) const try {
    const std::string& type = layer.type;
    const bool sounds_like_one =
        contains(type, "Conv") || contains(type, "Attention") || type == "Einsum";
    if (layer.has_body || (sounds_like_one && !is_product(type) && !type.starts_with("Convert") &&
                           type != "FakeConvert")) {
      return Count::unknown(fmt::format("there is no cost rule for {} '{}'", type, layer.name));
    }
    if (!is_product(type) || outputs.at(0).constant) return {};
    if (has(recurrent, type)) {
      Shape steps = shape(layer, 0);
      steps.at(steps.size() - 1) = 1;
      // The two matrices come before the bias, which is last.
      const std::size_t last = layer.inputs.size() - 1;
      return {saturating_product(element_count(steps),
                                 saturating_sum(element_count(shape(layer, last - 1)),
                                                element_count(shape(layer, last - 2))))};
    }
    const std::int64_t results = element_count(
        has(deconvolutions, type) ? shape(layer, 0) : outputs[0].port.shape().value());
    if (type == "MatMul") {
      const Shape left = shape(layer, 0);
      const bool transposed = left.size() > 1 && layer.attributes.contains("transpose_a") &&
                              lower_case(layer.attributes.at("transpose_a")) == "true";
      return {saturating_product(results, left.at(left.size() - (transposed ? 2 : 1)))};
    }
    Shape filter = shape(layer, 1);
    filter.at(0) = 1;
    if (type.starts_with("Group")) filter.at(1) = 1;
    return {saturating_product(results, element_count(filter))};
  } catch (const std::exception&) {
    return Count::unknown(fmt::format("the sizes at {} '{}' do not follow from the input shapes",
                                      layer.type, layer.name));
  }

  Count claim_parameters(const Layer& layer, const std::vector<Value>& outputs) {
    if (layer.has_body)
      return Count::unknown(
          fmt::format("there is no rule for the weights of {} '{}'", layer.type, layer.name));
    const bool combines = has({"Add", "Subtract", "Multiply", "Divide", "Concat"}, layer.type);
    Count total;
    for (std::size_t slot = 0;
         slot < layer.inputs.size() && !outputs.empty() && !outputs[0].constant; ++slot) {
      const Value& value = input(layer, slot);
      if (!value.constant || element_kind(value.port.dtype) != ElementKind::floating) continue;
      const std::int64_t size =
          element_count(layers_.in_order[*value.constant].outputs[0].shape().value_or(Shape{}));
      const bool learnt = is_product(layer.type) || layer.type == "PReLU" ||
                          layer.type == "Gather" || (combines && size > 1) ||
                          (layer.type == "BatchNormInference" && slot < 3) ||
                          layer.type == "GroupNormalization";
      if (learnt && counted_.insert(*value.constant).second) total += {size};
    }
    return total;
  }

  void note(const Layer& layer, const Operator& node) {
    const std::string described = fmt::format("{} '{}'", layer.type, layer.name);
    if (layer.has_body || contains(layer.type, "NonMaxSuppression") ||
        has({"DetectionOutput", "NonZero", "Unique"}, layer.type)) {
      graph_.data_dependent_operators.push_back(described);
    }
    if (layer.type == "RandomUniform" || layer.type == "Multinomial")
      graph_.random_operator = described;
    if (node.inputs.empty() || node.outputs.empty()) return;
    if (has(rearranging, layer.type))
      graph_.uses.push_back(
          {node.inputs[0], Use::Role::passes, 0, 0, {node.outputs[0].name}, described});
    if (layer.type == "Gather" && node.inputs.size() > 2) {
      const std::optional<Shape> table = input(layer, 0).port.shape();
      const Shape axes = layers_.in_order[layer.inputs[2].layer].integers.value_or(Shape{});
      const std::int64_t axis = axes.empty() ? 0 : axes[0];
      if (table)
        graph_.uses.push_back({node.inputs[1],
                               Use::Role::index,
                               0,
                               (*table)[axis_of(axis, table->size())] - 1,
                               {},
                               described});
    }
    if (!is_product(layer.type) || node.inputs.size() < 2) return;
    const bool activations = input(layer, 0).is_quantised;
    precisions_.insert(activations != input(layer, 1).is_quantised ? "mixed"
                       : activations                               ? "int8"
                                     : precision_name(node.outputs[0].dtype));
    const std::optional<Shape> image = input(layer, 0).port.shape();
    const bool shows_batch = has(convolutions, layer.type) || has(recurrent, layer.type);
    if (shows_batch && !graph_.layer_batch && image && !image->empty())
      graph_.layer_batch = image->front();
  }

  const Layers& layers_;
  const std::vector<Port>& inputs_;
  bool resized_ = false;  // An input's fixed shape was replaced.
  bool stale_ = false;    // In more than its batch.
  std::vector<std::vector<Value>> values_;
  std::set<std::size_t> counted_;
  std::set<std::string> precisions_;
  Graph graph_;
};

class IrModel final : public Model {
 public:
  explicit IrModel(Layers layers) : layers_(std::move(layers)) {
    for (const std::size_t position : layers_.parameters)
      inputs_.push_back(layers_.in_order[position].outputs[0]);
    for (const Layer& layer : layers_.in_order) note_batch_axis(layer);
  }

  const std::vector<Port>& inputs() const override { return inputs_; }
  bool resizable() const override { return true; }
  Graph analyse(const std::vector<Port>& inputs,
                const std::map<std::string, Tensor>& /*values*/) const override {
    return Walk(layers_, inputs).run();
  }

 private:
  // A recurrent layer takes the batch first, so a time-major input is transposed for it.
  void note_batch_axis(const Layer& layer) {
    if (!has(recurrent, layer.type) || layer.inputs.empty()) return;
    const Layer& before = layers_.in_order[layer.inputs[0].layer];
    if (before.type != "Transpose" || before.inputs.size() != 2) return;
    const auto input = std::ranges::find(layers_.parameters, before.inputs[0].layer);
    if (input != layers_.parameters.end() &&
        layers_.in_order[before.inputs[1].layer].integers == Shape{1, 0, 2}) {
      inputs_[input - layers_.parameters.begin()].batch_axis = 1;
    }
  }

  Layers layers_;
  std::vector<Port> inputs_;
};

}  // namespace

ModelFile read(std::string_view xml, std::optional<std::string_view> constants) {
  Layers layers = parse_layers(xml, constants);
  const std::int64_t subnormals = layers.subnormal_weights;
  return {.model = std::make_shared<IrModel>(std::move(layers)),
          .format = "openvino",
          .subnormal_weights = subnormals};
}

}  // namespace infermeter::ir_format
