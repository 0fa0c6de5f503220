#include <algorithm>

#include "base/tensors/elements.hpp"
#include "model/onnx/protos.hpp"
#include "model/onnx/rewriting/whole_model.hpp"

namespace infermeter::onnx_format {
namespace {

bool make_edge_unsigned(onnx::GraphProto& graph, onnx::ValueInfoProto& edge) {
  if (edge.type().tensor_type().elem_type() != onnx::TensorProto::INT8) return false;
  std::vector<std::pair<onnx::NodeProto*, Tensor>> zero_points;
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    const bool reads = std::ranges::count(node.input(), edge.name()) > 0;
    if (!reads && std::ranges::count(node.output(), edge.name()) == 0) continue;
    const std::optional<Tensor> zero =
        node.input_size() < 3 ? std::nullopt : stored_tensor(graph, node.input(2));
    if (!zero || node.op_type() != (reads ? "DequantizeLinear" : "QuantizeLinear") ||
        find_attribute(node, "output_dtype") != nullptr)
      return false;
    zero_points.emplace_back(&node, *zero);
  }
  for (const auto& [node, zero] : zero_points) {
    node->set_input(2, node->output(0) + "/unsigned_zero_point");
    (*graph.add_initializer() = proto_from(as_unsigned(zero))).set_name(node->input(2));
  }
  edge.mutable_type()->mutable_tensor_type()->set_elem_type(onnx::TensorProto::UINT8);
  return true;
}

}  // namespace

std::optional<UnsignedEdges> with_unsigned_edges(const std::filesystem::path& file,
                                                 const std::set<std::string>& chosen) {
  onnx::ModelProto model = load_whole(file);
  onnx::GraphProto& graph = *model.mutable_graph();
  std::set<std::string> names;
  for (auto* edges : {graph.mutable_input(), graph.mutable_output()}) {
    for (onnx::ValueInfoProto& edge : *edges) {
      if (chosen.contains(edge.name()) && make_edge_unsigned(graph, edge))
        names.insert(edge.name());
    }
  }
  if (names.empty()) return std::nullopt;
  return UnsignedEdges{saved(model), names};
}

}  // namespace infermeter::onnx_format
