#include <algorithm>
#include <deque>

#include <onnx/defs/schema.h>
#include <onnx/shape_inference/implementation.h>

#include "model/onnx/analysis/rules.hpp"
#include "model/onnx/protos.hpp"
#include "model/operator_table.hpp"

namespace infermeter::onnx_format {
namespace {

// A stand-in is a standard operator that, on these of the inputs, gives the same shape.
struct StandIn {
  std::string op;
  std::vector<int> inputs;
  int typed_as = 0;  // The output has this input's element type.
};

// These are ONNX Runtime's own operators, which its optimiser and quantiser write into models.
const StandIn* find_stand_in(const onnx::NodeProto& node) {
  static const OperatorTable<StandIn> stand_ins{
      {{"Identity", {0}},
       "BiasAdd BiasGelu BiasSoftmax FastGelu Gelu GroupNorm LayerNormalization QLinearLeakyRelu "
       "QLinearSigmoid QLinearSoftmax QuickGelu RotaryEmbedding SimplifiedLayerNormalization"},
      {{"DequantizeLinear", {0, 1}, 1}, "DequantizeLinear"},
      {{"MatMul", {0, 1}}, "DynamicQuantizeMatMul GemmFastGelu"},
      {{"Conv", {0, 1}}, "FusedConv NhwcFusedConv"},
      {{"Gemm", {0, 1}}, "FusedGemm"},
      {{"MatMul", {0, 1}, 2}, "MatMulIntegerToFloat"},
      {{"MaxPool", {0}}, "NhwcMaxPool"},
      {{"Gemm", {0, 3}, 8}, "QGemm"},
      {{"Add", {0, 3}}, "QLinearAdd"},
      {{"AveragePool", {0}}, "QLinearAveragePool"},
      {{"Conv", {0, 3}}, "QLinearConv"},
      {{"GlobalAveragePool", {0}}, "QLinearGlobalAveragePool"},
      {{"Mul", {0, 3}}, "QLinearMul"},
      {{"Where", {0, 1, 4}, 1}, "QLinearWhere"},
      {{"Identity", {0}, 2}, "QuantizeLinear"},
      {StandIn{}, "Tokenizer"},
  };
  return node.domain().empty() || is_contrib(node) ? stand_ins.find(node.op_type()) : nullptr;
}

bool has_channels_last(const onnx::NodeProto& node) {
  return node.op_type().starts_with("Nhwc") ||
         (int_attribute(node, "channels_last", 0) != 0 && node.op_type() != "GroupNorm");
}

// Moves the value's channels from the second axis to the last, or back.
Value with_channels_moved(const Value& value, bool to_last) {
  Port port = port_from("", value.type);
  if (port.dimensions && port.dimensions->size() > 2) {
    std::vector<Dimension>& sizes = *port.dimensions;
    std::rotate(sizes.begin() + 1, to_last ? sizes.begin() + 2 : sizes.end() - 1, sizes.end());
  }
  return Value::of_type(type_from(port));
}

onnx::NodeProto restate(const onnx::NodeProto& node, const StandIn& stand_in,
                        const onnx::OpSchema& schema) {
  onnx::NodeProto standard;
  standard.set_op_type(stand_in.op);
  for (const int slot : stand_in.inputs) {
    standard.add_input(slot < node.input_size() ? node.input(slot) : "");
  }
  if (node.output_size() > 0) standard.add_output(node.output(0));
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (schema.attributes().contains(attribute.name())) *standard.add_attribute() = attribute;
  }
  return standard;
}

// Applies ONNX's own rule for one node, given the constants that folding has found.
void apply_schema(const onnx::OpSchema& schema, onnx::NodeProto node, NodeView& view) {
  std::deque<onnx::TensorProto> data_storage;
  std::unordered_map<std::string, onnx::TypeProto*> types;
  std::unordered_map<std::string, const onnx::TensorProto*> data;
  for (int slot = 0; slot < view.node.input_size(); ++slot) {
    if (!view.has_input(slot)) continue;
    const Value& value = view.input(slot);
    // The rules do not all expect an input without a type.
    if (value.type.value_case() == onnx::TypeProto::VALUE_NOT_SET) return;
    const std::string& name = view.node.input(slot);
    // The context only reads the inputs' types, although its map is not of constants.
    types[name] = const_cast<onnx::TypeProto*>(&value.type);
    if (value.contents) data[name] = &data_storage.emplace_back(proto_from(*value.contents));
  }
  schema.Verify(node);
  // Some rules assume another default than their schema's, as STFT's does for `onesided`.
  for (const auto& [name, attribute] : schema.attributes()) {
    if (attribute.default_value.has_type() && find_attribute(node, name) == nullptr) {
      *node.add_attribute() = attribute.default_value;
    }
  }
  const onnx::ShapeInferenceOptions options;
  onnx::shape_inference::InferenceContextImpl context(node, types, data, {}, options);
  if (schema.has_type_and_shape_inference_function()) {
    schema.GetTypeAndShapeInferenceFunction()(context);
  } else if (schema.HasFunction()) {
    onnx::shape_inference::InferShapeForFunctionNode(*schema.GetFunction(),
                                                     onnx::OpSchemaRegistry::Instance(), context);
  }
  for (int i = 0; i < node.output_size(); ++i) {
    view.outputs[i] = Value::of_type(std::move(*context.getOutputType(i)));
  }
}

// ONNX's own operators take the channels first.
void apply_stand_in(const onnx::OpSchema& schema, const StandIn& stand_in, NodeView& view) {
  const onnx::NodeProto standard = restate(view.node, stand_in, schema);
  if (!has_channels_last(view.node)) return apply_schema(schema, standard, view);
  const Value image = with_channels_moved(view.input(0), false);
  NodeView moved = view;
  moved.inputs.at(0) = &image;
  apply_schema(schema, standard, moved);
  view.outputs.at(0) = with_channels_moved(moved.output(), true);
}

// ONNX's types do not hold a sequence's length.
void size_joined_axis(NodeView& view) {
  const Value& sequence = view.input(0);
  std::optional<Shape> shape = port_from("", sequence.type.sequence_type().elem_type()).shape();
  if (!shape || !sequence.length || view.outputs.empty()) return;
  const bool stacks = int_attribute(view.node, "new_axis", 0) != 0;
  const std::int64_t rank = std::ssize(*shape) + (stacks ? 1 : 0);
  const std::int64_t axis = int_attribute(view.node, "axis", 0);
  if (axis < -rank || axis >= rank) return;
  auto size = shape->begin() + (axis < 0 ? axis + rank : axis);
  if (stacks) size = shape->insert(size, 1);
  *size = saturating_product(*size, *sequence.length);
  view.outputs[0] = Value::of(view.output().dtype(), shape);
}

}  // namespace

bool infer_outputs(NodeView& view, const Opsets& opsets) {
  if (infer_contrib_outputs(view)) return true;
  const std::string domain = view.node.domain() == "ai.onnx" ? "" : view.node.domain();
  const auto opset = opsets.find(domain);
  const onnx::OpSchema* schema =
      opset == opsets.end() ? nullptr
                            : onnx::OpSchemaRegistry::Schema(view.op(), opset->second, domain);
  const StandIn* stand_in = schema == nullptr ? find_stand_in(view.node) : nullptr;
  if (stand_in != nullptr) schema = onnx::OpSchemaRegistry::Schema(stand_in->op);
  if (schema == nullptr) return stand_in != nullptr;
  try {
    if (stand_in != nullptr) apply_stand_in(*schema, *stand_in, view);
    if (stand_in == nullptr) apply_schema(*schema, view.node, view);
  } catch (const std::exception&) {
    // The outputs stay unknown. Whether the node is really wrong is for the runtime to say.
  }
  if (stand_in != nullptr && !view.outputs.empty()) {
    // Without an output's zero point, QGemm's result has the type of its scales.
    const int slot = view.has_input(stand_in->typed_as) ? stand_in->typed_as : 1;
    view.outputs[0].type.mutable_tensor_type()->set_elem_type(
        static_cast<int>(view.input(slot).dtype()));
  }
  if (view.op() == "ConcatFromSequence") size_joined_axis(view);
  return true;
}

}  // namespace infermeter::onnx_format
