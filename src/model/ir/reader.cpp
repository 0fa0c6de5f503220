#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "model/formats.hpp"
#include "model/ir/values.hpp"

namespace infermeter::ir_format {
namespace {

class Walk {
 public:
  Graph run(const Layers& layers, const std::vector<Port>& inputs,
            const std::map<std::string, Tensor>& given) {
    Values values(layers.in_order.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const std::size_t position = layers.parameters.at(i);
      Value value{.port = inputs[i], .is_stale = is_resized(inputs[i], layers.in_order[position])};
      if (const auto found = given.find(inputs[i].name); found != given.end())
        value.integers = integers_in(found->second.spec.dtype, found->second.bytes.view());
      values[position].assign(layers.in_order[position].outputs.size(), value);
    }
    graph_.operators = walk(layers, values);
    for (const std::size_t result : layers.results)
      graph_.outputs.push_back(view_of(layers.in_order[result], values).input(0).port);
    graph_.precision = overall_precision(precisions_, inputs, graph_.outputs);
    return std::move(graph_);
  }

 private:
  static bool is_resized(const Port& input, const Layer& parameter) {
    const auto& declared = parameter.outputs[0].dimensions;
    const auto keeps = [](const Dimension& stored, const Dimension& now) {
      return !stored.size || stored.size == now.size;
    };
    return declared && input.dimensions && !std::ranges::equal(*declared, *input.dimensions, keeps);
  }

  static Value constant_of(const Layer& layer) {
    const Port& port = layer.outputs[0];
    const int bits = bits_per_element(port.dtype);
    return {
        .port = port,
        .integers = layer.integers,
        .reals = layer.reals,
        .is_constant = true,
        .stored = {{layer.place, element_count(port.shape().value_or(Shape{}))}},
        .is_quantised = bits <= 8 && port.dtype != DType::boolean && port.dtype != DType::string,
        .narrow_type = bits < 8 ? port.dtype : DType::unknown};
  }

  static LayerView view_of(const Layer& layer, const Values& values) {
    LayerView view{layer};
    for (const auto& [source, output] : layer.inputs)
      view.inputs.push_back(&values[source][output]);
    return view;
  }

  // `values` comes with those of the Parameter layers.
  std::vector<Operator> walk(const Layers& layers, Values& values) {
    std::vector<Operator> operators;
    for (std::size_t position = 0; position < values.size(); ++position) {
      const Layer& layer = layers.in_order[position];
      if (layer.type == "Const") {
        values[position].assign(layer.outputs.size(), constant_of(layer));
      } else if (layer.type != "Parameter") {
        Operator node = visit(view_of(layer, values), values[position]);
        if (layer.type != "Result") operators.push_back(std::move(node));
      }
    }
    return operators;
  }

  // The parameters of every branch count, and so do the MACs of each pass that is made.
  void add_body(const LayerView& view, const Body& body, std::vector<Value>& outputs,
                Operator& node) {
    Values values = first_values(view, body);
    const Graph inside{.operators = walk(body.layers, values)};
    node.parameters += inside.parameters();
    node.body.insert(node.body.end(), inside.operators.begin(), inside.operators.end());
    const std::optional<std::int64_t> passes = count_passes(view, body, values);
    if (!passes && !has(graph_.data_dependent_operators, view.layer.describe()))
      graph_.data_dependent_operators.push_back(view.layer.describe());
    if (passes > 0) take_results(body, values, *passes, outputs);
    const Count macs = inside.macs();
    if (macs.value == 0 || passes == 0) return;
    if (!passes) {
      node.macs = Count::unknown("the work of " + view.layer.describe() + " depends on the data");
    } else {
      node.macs += macs.value ? Count{saturating_product(*macs.value, *passes)} : macs;
    }
  }

  Operator visit(const LayerView& view, std::vector<Value>& outputs) {
    const Layer& layer = view.layer;
    for (const Port& port : layer.outputs) trace_values(view, outputs.emplace_back(Value{port}));
    infer_shapes(view, outputs);
    Operator node{.name = layer.name,
                  .op = layer.type,
                  .macs = count_macs(view, outputs),
                  .parameters = claim_parameters(view, outputs, claimed_),
                  .axes = working_axes(view),
                  .window = window_of(view),
                  .channels = channels_of_filters(view),
                  .mode = layer.type == "Interpolate" ? layer.text("mode") : ""};
    for (const Body& body : layer.bodies) add_body(view, body, outputs, node);
    if (layer.attributes.contains("equation")) node.equation = layer.attributes.at("equation");
    for (const Value* input : view.inputs) {
      node.inputs.push_back(input->port.name);
      node.input_extents.push_back(input->port.extent());
    }
    for (const Value& output : outputs) node.outputs.push_back(output.port);
    if (!outputs.empty()) note_integers(view, outputs[0], node);
    note(view, node);
    return node;
  }

  static void note_integers(const LayerView& view, Value& output, Operator& node) {
    if (node.op == "FakeQuantize") node.conversion = Operator::Conversion::rounds;
    // What only expands a constant is folded away on loading.
    if (output.is_constant || output.is_dequantising)
      node.conversion = Operator::Conversion::dequantises;
    // The scale is the last step, so what follows it computes with real values.
    if (node.op == "Multiply") output.is_dequantising = false;
    const bool adds_bias = node.op == "Add" && view.inputs.size() == 2 &&
                           view.input(0).is_integer_product && view.input(1).is_constant;
    node.in_integers = output.is_integer_product || adds_bias;
  }

  void note(const LayerView& view, const Operator& node) {
    const Layer& layer = view.layer;
    if (contains(layer.type, "NonMaxSuppression") ||
        has({"DetectionOutput", "NonZero", "Unique"}, layer.type)) {
      graph_.data_dependent_operators.push_back(layer.describe());
    }
    if (layer.type == "RandomUniform" || layer.type == "Multinomial")
      graph_.random_operator = layer.describe();
    add_uses(view, node, graph_.uses);
    const std::optional<std::size_t> slot = weights_slot(layer.type);
    if (!slot || *slot >= view.inputs.size() || node.outputs.empty()) return;
    precisions_.insert(precision_of(view.input(0), view.input(*slot), node.outputs[0].dtype));
    const std::optional<Shape> image = view.input(0).port.shape();
    const bool shows_batch = layer.type.ends_with("Convolution") || is_recurrent(layer.type);
    if (shows_batch && !graph_.layer_batch && image && !image->empty())
      graph_.layer_batch = image->front();
  }

  static std::string precision_of(const Value& activations, const Value& weights, DType result) {
    if (activations.is_quantised != weights.is_quantised)
      return weight_only_precision(bits_per_element(weights.narrow_type));
    if (!weights.is_quantised) return precision_name(result);
    return precision_name(weights.narrow_type == DType::unknown ? DType::int8
                                                                : weights.narrow_type);
  }

  std::set<std::size_t> claimed_;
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

  bool resizable() const override { return true; }
  Graph analyse(const std::vector<Port>& inputs,
                const std::map<std::string, Tensor>& values) const override {
    return Walk().run(layers_, inputs, values);
  }

 private:
  // A recurrent layer takes the batch first, so a time-major input is transposed for it.
  void note_batch_axis(const Layer& layer) {
    if (!is_recurrent(layer.type) || layer.inputs.empty()) return;
    const Layer& before = layers_.in_order[layer.inputs[0].layer];
    if (before.type != "Transpose" || before.inputs.size() != 2) return;
    const auto input = std::ranges::find(layers_.parameters, before.inputs[0].layer);
    if (input != layers_.parameters.end() &&
        layers_.in_order[before.inputs[1].layer].integers == Shape{1, 0, 2}) {
      inputs_[input - layers_.parameters.begin()].batch_axis = 1;
    }
  }

  Layers layers_;
};

}  // namespace

// OpenVINO's intermediate representation is an XML graph and a file of constants.
ModelFile read(const ModelBytes& file) {
  Layers layers = parse_layers(file.graph, file.weights);
  const std::int64_t subnormals = layers.subnormal_weights;
  return {.model = std::make_shared<IrModel>(std::move(layers)), .subnormal_weights = subnormals};
}

}  // namespace infermeter::ir_format
