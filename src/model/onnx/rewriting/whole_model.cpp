#include "model/onnx/rewriting/whole_model.hpp"

#include <limits>

#include "base/error.hpp"
#include "model/onnx/weights.hpp"

namespace infermeter::onnx_format {

onnx::ModelProto load_graph(const std::filesystem::path& model) {
  onnx::ModelProto proto;
  const MappedFile file(model);
  if (!proto.ParseFromArray(file.bytes().data(), static_cast<int>(file.bytes().size())))
    throw Failure("it has changed");
  return proto;
}

onnx::ModelProto load_whole(const std::filesystem::path& model) {
  onnx::ModelProto proto = load_graph(model);
  inline_external_data(proto, model.parent_path());
  return proto;
}

MemoryFile saved(const onnx::ModelProto& proto) {
  if (proto.ByteSizeLong() > std::numeric_limits<int>::max())
    throw Failure("as one file, the model would exceed 2 GiB");
  MemoryFile file;
  file.append(proto.SerializeAsString());
  return file;
}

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
