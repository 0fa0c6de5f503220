#include <algorithm>
#include <map>

#include "base/tensors/elements.hpp"
#include "base/text.hpp"
#include "model/onnx/protos.hpp"
#include "model/onnx/rewriting/whole_model.hpp"

namespace infermeter::onnx_format {
namespace {

void widen_type(onnx::TypeProto& type) {
  if (type.has_sequence_type()) widen_type(*type.mutable_sequence_type()->mutable_elem_type());
  if (is_half(dtype_numbered(type.tensor_type().elem_type())))
    type.mutable_tensor_type()->set_elem_type(onnx::TensorProto::FLOAT);
}

void widen_declarations(onnx::GraphProto& graph) {
  for (auto* values : {graph.mutable_input(), graph.mutable_output(), graph.mutable_value_info()}) {
    for (onnx::ValueInfoProto& value : *values) {
      if (value.has_type()) widen_type(*value.mutable_type());
    }
  }
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (has({"to", "dtype", "output_dtype", "output_datatype"}, attribute.name()) &&
          is_half(dtype_numbered(attribute.i())))
        attribute.set_i(onnx::TensorProto::FLOAT);
    }
  }
}

void widen_values(onnx::TensorProto& tensor) {
  if (!is_half(dtype_numbered(tensor.data_type()))) return;
  tensor = proto_from(map_elements(tensor_from(tensor).value(), DType::float32, std::identity()));
}

void rename_tensors(onnx::GraphProto& graph, const std::map<std::string, std::string>& names) {
  const auto rename = [&](std::string& name) {
    if (const auto found = names.find(name); found != names.end()) name = found->second;
  };
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (std::string& name : *node.mutable_input()) rename(name);
    for (std::string& name : *node.mutable_output()) rename(name);
  }
  for (onnx::TensorProto& tensor : *graph.mutable_initializer()) rename(*tensor.mutable_name());
  for (onnx::ValueInfoProto& value : *graph.mutable_value_info()) rename(*value.mutable_name());
}

}  // namespace

onnx::NodeProto cast_node(const std::string& input, const std::string& output, DType to) {
  onnx::NodeProto node;
  node.set_op_type("Cast");
  node.set_name(output + "/cast");
  node.add_input(input);
  node.add_output(output);
  onnx::AttributeProto& type = *node.add_attribute();
  type.set_name("to");
  type.set_type(onnx::AttributeProto::INT);
  type.set_i(static_cast<int>(to));
  return node;
}

void widen_halves(onnx::ModelProto& model) {
  onnx::GraphProto& graph = *model.mutable_graph();
  std::vector<std::pair<onnx::TypeProto::Tensor*, int>> edge_types;
  std::map<std::string, std::string> inner_names;
  std::vector<onnx::NodeProto> casts;
  for (auto* edges : {graph.mutable_input(), graph.mutable_output()}) {
    const bool are_inputs = edges == graph.mutable_input();
    for (onnx::ValueInfoProto& edge : *edges) {
      const int type = edge.type().tensor_type().elem_type();
      if (!is_half(dtype_numbered(type))) continue;
      if (are_inputs &&
          std::ranges::count(graph.initializer(), edge.name(), &onnx::TensorProto::name) > 0)
        continue;
      edge_types.emplace_back(edge.mutable_type()->mutable_tensor_type(), type);
      const std::string inner = edge.name() + "/as_float32";
      if (!inner_names.emplace(edge.name(), inner).second) continue;
      casts.push_back(are_inputs ? cast_node(edge.name(), inner, DType::float32)
                                 : cast_node(inner, edge.name(), dtype_numbered(type)));
    }
  }
  for_each_stored_tensor(graph, widen_values);
  for_each_graph(graph, [&](onnx::GraphProto& each) {
    widen_declarations(each);
    rename_tensors(each, inner_names);
  });
  for (const auto& [type, own] : edge_types) type->set_elem_type(own);
  graph.mutable_node()->Add(casts.begin(), casts.end());
}

}  // namespace infermeter::onnx_format
