#include "model/executed_graph.hpp"

#include <onnx/onnx_pb.h>

#include <pugixml.hpp>
#include <set>

#include "base/error.hpp"
#include "base/tensors/tensor.hpp"
#include "base/text.hpp"

namespace infermeter {
namespace {

std::vector<ExecutedNode> nodes_in(const onnx::GraphProto& graph, std::set<std::string> stored) {
  for (const onnx::TensorProto& tensor : graph.initializer()) stored.insert(tensor.name());
  std::vector<ExecutedNode> nodes;
  for (const onnx::NodeProto& node : graph.node()) {
    ExecutedNode& read =
        nodes.emplace_back(ExecutedNode{.name = node.name(),
                                        .op = node.op_type(),
                                        .outputs = {node.output().begin(), node.output().end()}});
    for (const std::string& input : node.input()) {
      if (!stored.contains(input)) read.inputs.push_back(input);
    }
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) read.bodies.push_back(nodes_in(attribute.g(), stored));
    }
    if (read.inputs.empty() && read.bodies.empty())
      stored.insert(node.output().begin(), node.output().end());
  }
  return nodes;
}

std::vector<ExecutedNode> nodes_in_onnx(std::string_view bytes) {
  onnx::ModelProto model;
  if (!model.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    throw Failure("the runtime's graph cannot be read");
  return nodes_in(model.graph(), {""});
}

std::vector<ExecutedNode> nodes_in_openvino(std::string_view bytes) {
  pugi::xml_document document;
  if (!document.load_buffer(bytes.data(), bytes.size()))
    throw Failure("the runtime's graph cannot be read");
  std::vector<ExecutedNode> nodes;
  for (const pugi::xml_node layer : document.child("net").child("layers").children("layer")) {
    nodes.push_back(
        {.name = layer.attribute("name").value(),
         .op = layer.attribute("type").value(),
         .origins = split(layer.child("data").attribute("originalLayersNames").value(), ',')});
    for (const pugi::xpath_node& port : layer.select_nodes("*/port")) {
      Shape shape;
      for (const pugi::xml_node size : port.node().children("dim"))
        shape.push_back(std::max(size.text().as_llong(), 0LL));
      nodes.back().operand_sizes.push_back(element_count(shape));
    }
  }
  return nodes;
}

}  // namespace

std::vector<ExecutedNode> nodes_of(const ExecutedGraph& graph) {
  if (graph.format.empty()) return {};
  return (graph.format == "onnx" ? nodes_in_onnx : nodes_in_openvino)(graph.bytes.view());
}

}  // namespace infermeter
