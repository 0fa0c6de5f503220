#include "model/onnx/rewriting/rewriting.hpp"

#include <algorithm>

#include "model/onnx/protos.hpp"
#include "model/onnx/rewriting/whole_model.hpp"

namespace infermeter::onnx_format {

MemoryFile as_one_file(const std::filesystem::path& model) { return saved(load_whole(model)); }

MemoryFile spelt_out(const std::filesystem::path& model, const std::vector<Port>& inputs) {
  onnx::ModelProto proto = load_whole(model);
  onnx::GraphProto& graph = *proto.mutable_graph();
  for (onnx::ValueInfoProto& input : *graph.mutable_input()) {
    const auto port = std::ranges::find(inputs, input.name(), &Port::name);
    if (port != inputs.end() && port->kind == "tensor") *input.mutable_type() = type_from(*port);
  }
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    if (!node.op_type().starts_with("Conv") || node.input_size() < 2 ||
        find_attribute(node, "kernel_shape") != nullptr)
      continue;
    const auto filter =
        std::ranges::find(graph.initializer(), node.input(1), &onnx::TensorProto::name);
    if (filter == graph.initializer().end() || filter->dims_size() < 3) continue;
    onnx::AttributeProto& kernel = *node.add_attribute();
    kernel.set_name("kernel_shape");
    kernel.set_type(onnx::AttributeProto::INTS);
    kernel.mutable_ints()->Add(filter->dims().begin() + 2, filter->dims().end());
  }
  return saved(proto);
}

MemoryFile without_defaults(const std::filesystem::path& model, const std::vector<Port>& inputs) {
  onnx::ModelProto proto = load_whole(model);
  onnx::GraphProto& graph = *proto.mutable_graph();
  const auto position_of = [&](const auto& value) {
    return std::ranges::find(inputs, value.name(), &Port::name);
  };
  const auto is_fed = [&](const auto& tensor) { return position_of(tensor) != inputs.end(); };
  auto& stored = *graph.mutable_initializer();
  stored.erase(std::remove_if(stored.begin(), stored.end(), is_fed), stored.end());
  std::stable_sort(graph.mutable_input()->begin(), graph.mutable_input()->end(),
                   [&](const auto& a, const auto& b) { return position_of(a) < position_of(b); });
  return saved(proto);
}

MemoryFile with_links_followed(const std::filesystem::path& model) {
  onnx::ModelProto proto = load_graph(model);
  for_each_stored_tensor(*proto.mutable_graph(), [&](onnx::TensorProto& tensor) {
    for (onnx::StringStringEntryProto& entry : *tensor.mutable_external_data()) {
      if (entry.key() != "location") continue;
      entry.set_value(weakly_canonical(model.parent_path() / entry.value()).relative_path());
    }
  });
  return saved(proto);
}

}  // namespace infermeter::onnx_format
