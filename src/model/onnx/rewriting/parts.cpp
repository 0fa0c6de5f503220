#include "model/onnx/rewriting/parts.hpp"

namespace infermeter::onnx_format {

void for_each_graph(onnx::GraphProto& graph, const std::function<void(onnx::GraphProto&)>& visit) {
  visit(graph);
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) for_each_graph(*attribute.mutable_g(), visit);
    }
  }
}

void for_each_stored_tensor(onnx::GraphProto& graph,
                            const std::function<void(onnx::TensorProto&)>& visit) {
  for_each_graph(graph, [&](onnx::GraphProto& each) {
    for (onnx::TensorProto& tensor : *each.mutable_initializer()) visit(tensor);
    for (onnx::NodeProto& node : *each.mutable_node()) {
      for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
        if (attribute.has_t()) visit(*attribute.mutable_t());
      }
    }
  });
}

}  // namespace infermeter::onnx_format
