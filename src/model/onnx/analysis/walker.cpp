#include "model/onnx/analysis/walker.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "model/onnx/node_order.hpp"
#include "model/onnx/protos.hpp"

namespace infermeter::onnx_format {
namespace {

Value stored_value(const TensorSpec& spec, std::int64_t elements, bool from_initializer) {
  Value value = Value::of(spec.dtype, spec.shape);
  value.constant = true;
  value.sources = {std::make_shared<StoredTensor>(StoredTensor{elements, from_initializer})};
  return value;
}

Value stored_value(const onnx::TensorProto& proto, bool from_initializer) {
  const TensorSpec spec = spec_from(proto);
  Value value = stored_value(spec, element_count(spec.shape), from_initializer);
  value.contents = tensor_from(proto);
  return value;
}

Value stored_value(const onnx::SparseTensorProto& proto, bool from_initializer) {
  TensorSpec spec = spec_from(proto.values());
  const std::int64_t elements = element_count(spec.shape);
  spec.shape.assign(proto.dims().begin(), proto.dims().end());
  for (std::int64_t& size : spec.shape) size = std::max<std::int64_t>(size, 0);
  return stored_value(spec, elements, from_initializer);
}

// A Constant node has one attribute, in any of eight forms.
Value constant_value(const onnx::AttributeProto& attribute) {
  if (attribute.has_t()) return stored_value(attribute.t(), false);
  if (attribute.has_sparse_tensor()) return stored_value(attribute.sparse_tensor(), false);
  onnx::TensorProto proto;
  *proto.mutable_int64_data() = attribute.ints();
  *proto.mutable_float_data() = attribute.floats();
  *proto.mutable_string_data() = attribute.strings();
  const std::string& form = attribute.name();
  if (form == "value_int") proto.add_int64_data(attribute.i());
  if (form == "value_float") proto.add_float_data(attribute.f());
  if (form == "value_string") proto.add_string_data(attribute.s());
  if (form.ends_with('s')) {
    proto.add_dims(attribute.ints_size() + attribute.floats_size() + attribute.strings_size());
  }
  proto.set_data_type(form.starts_with("value_int")     ? onnx::TensorProto::INT64
                      : form.starts_with("value_float") ? onnx::TensorProto::FLOAT
                                                        : onnx::TensorProto::STRING);
  return stored_value(proto, false);
}

// PyTorch notes a Python list of the root, each module's full name, and the node's own.
std::vector<std::string> scopes_of(const onnx::NodeProto& node) {
  std::vector<std::string> scopes;
  for (const auto& entry : node.metadata_props()) {
    if (entry.key() != "pkg.torch.onnx.name_scopes") continue;
    const Row parts = split(entry.value(), '\'');
    for (std::size_t i = 1; i + 2 < parts.size(); i += 2) {
      if (!parts[i].empty()) scopes.push_back(parts[i]);
    }
  }
  return scopes;
}

// A convolution may leave its kernel's sizes to its weights.
Shape window_of(const NodeView& view) {
  if (const auto* sizes = find_attribute(view.node, "kernel_shape"))
    return {sizes->ints().begin(), sizes->ints().end()};
  const std::optional<Shape>& weights = view.input(1).shape;
  if (!view.op().starts_with("Conv") || !weights || weights->size() < 3) return {};
  return {weights->begin() + 2, weights->end()};
}

void add_node_facts(Operator& visited, const NodeView& view, int opset) {
  const onnx::NodeProto& node = view.node;
  visited.name = node_name(node);
  visited.op = node.op_type();
  visited.scopes = scopes_of(node);
  if (visited.op.ends_with("QuantizeLinear")) visited.conversion = Operator::Conversion::quantises;
  if (visited.op == "DequantizeLinear") visited.conversion = Operator::Conversion::dequantises;
  visited.in_integers = reads_integer_weights(view);
  visited.axes = working_axes(view, opset);
  if (const auto* equation = find_attribute(node, "equation")) {
    visited.equation = equation->s();
    std::erase(visited.equation, ' ');
  }
  visited.window = window_of(view);
  if (const auto channels = visited.op == "Conv" ? view.input_size(1, 1) : std::nullopt)
    visited.channels = saturating_product(*channels, int_attribute(node, "group", 1));
  if (const auto* mode = find_attribute(node, "mode")) visited.mode = mode->s();
  visited.inputs.assign(node.input().begin(), node.input().end());
  for (const Value* input : view.inputs) {
    visited.input_extents.push_back(input == nullptr ? std::nullopt
                                                     : Extent::of(input->dtype(), input->shape));
  }
  const std::set<std::string> captures = captures_of(node);
  visited.captures.assign(captures.begin(), captures.end());
}

}  // namespace

const Value* Scope::find(const std::string& name) const {
  if (const auto found = values.find(name); found != values.end()) return &found->second;
  return outer == nullptr ? nullptr : outer->find(name);
}

Walker::Walker(const onnx::ModelProto& model)
    : has_initializers_(model.graph().initializer_size() > 0) {
  for (const auto& opset : model.opset_import()) {
    opsets_[opset.domain() == "ai.onnx" ? "" : opset.domain()] = static_cast<int>(opset.version());
  }
}

Value Walker::shared(Value value, const onnx::TensorProto& proto) const {
  if (!proto.doc_string().empty())
    value.sources[0] = shared_.try_emplace(proto.doc_string(), value.sources[0]).first->second;
  return value;
}

Walk Walker::walk(const onnx::GraphProto& graph, Scope scope, Findings& findings) const {
  for (const auto& tensor : graph.initializer()) {
    scope.values.try_emplace(tensor.name(), shared(stored_value(tensor, true), tensor));
  }
  for (const auto& sparse : graph.sparse_initializer()) {
    scope.values.try_emplace(sparse.values().name(), stored_value(sparse, true));
  }
  const int opset = opsets_.contains("") ? opsets_.at("") : 0;
  Walk result;
  result.operators.reserve(graph.node_size());
  for (const onnx::NodeProto& node : graph.node()) {
    NodeView view{.node = node, .outputs = std::vector<Value>(node.output_size())};
    for (const std::string& name : node.input()) view.inputs.push_back(scope.find(name));
    Operator& visited = result.operators.emplace_back(visit(view, scope, findings));
    add_node_facts(visited, view, opset);
    if (is_random(visited.op)) findings.random_operator = describe_node(node);
    for (int i = 0; i < node.output_size(); ++i) {
      if (node.output(i).empty()) continue;
      visited.outputs.push_back(port_from(node.output(i), view.outputs[i].type));
      scope.values[node.output(i)] = std::move(view.outputs[i]);
    }
    result.macs += visited.macs;
    result.parameters += visited.parameters;
  }
  for (const auto& output : graph.output()) {
    const Value* value = scope.find(output.name());
    result.outputs.push_back(value == nullptr ? Value{} : *value);
  }
  return result;
}

Operator Walker::visit(NodeView& view, const Scope& scope, Findings& findings) const {
  const onnx::NodeProto& node = view.node;
  if (view.op() == "Constant" && node.attribute_size() == 1 && node.output_size() == 1) {
    view.outputs[0] = shared(constant_value(node.attribute(0)), node.attribute(0).t());
    return {};
  }
  add_uses(view, findings.uses);
  if (std::ranges::any_of(node.attribute(), &onnx::AttributeProto::has_g)) {
    Walk inside = walk_control_flow(*this, view, scope, findings);
    return {
        .macs = inside.macs, .parameters = inside.parameters, .body = std::move(inside.operators)};
  }
  const bool known = infer_outputs(view, opsets_);
  if (auto contents = fold(view)) view.outputs[0].contents = std::move(contents);
  trace_stored_tensors(view);
  if (is_data_dependent(view)) findings.data_dependent_operators.push_back(describe_node(node));

  Operator visited{.parameters = claim_parameters(view, known, has_initializers_)};
  if (known && view.output().constant)
    return visited;  // A runtime computes it once, when it loads.
  visited.macs = known ? count_macs(view) : Count::no_cost_rule(describe_node(node));
  if (auto precision = product_precision(view, known))
    findings.precisions.insert(std::move(*precision));
  if (const auto axis = batch_axis_of(node); axis && !findings.layer_batch) {
    findings.layer_batch = view.input_size(0, *axis);
  }
  return visited;
}

}  // namespace infermeter::onnx_format
