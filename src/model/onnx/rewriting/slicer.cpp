#include <onnx/inliner/inliner.h>

#include "model/formats.hpp"
#include "model/onnx/node_order.hpp"
#include "model/onnx/protos.hpp"
#include "model/onnx/rewriting/whole_model.hpp"

namespace infermeter::onnx_format {
namespace {

template <typename Messages, typename NameOf>
auto by_name(const Messages& messages, NameOf name_of) {
  std::map<std::string, const typename Messages::value_type*> named;
  for (const auto& message : messages) named[name_of(message)] = &message;
  return named;
}

// A Constant becomes an initializer, so that a piece has one node. Other forms stay nodes.
const onnx::TensorProto* constant_tensor(const onnx::NodeProto& node) {
  const onnx::AttributeProto* value = find_attribute(node, "value");
  return node.op_type() == "Constant" && value != nullptr ? &value->t() : nullptr;
}

class OnnxSlicer final : public Slicer {
 public:
  // The same steps as the reader's give the same order.
  explicit OnnxSlicer(const std::filesystem::path& file) : frame_(load_whole(file)) {
    if (frame_.functions_size() > 0) onnx::inliner::InlineLocalFunctions(frame_);
    graph_.Swap(frame_.mutable_graph());
    sort_nodes(graph_);
    const auto own_name = [](const auto& message) { return message.name(); };
    weights_ = by_name(graph_.initializer(), own_name);
    declared_outputs_ = by_name(graph_.output(), own_name);
    sparse_weights_ = by_name(graph_.sparse_initializer(),
                              [](const auto& sparse) { return sparse.values().name(); });
    frame_.clear_metadata_props();
    frame_.clear_training_info();
  }

  MemoryFile tapped(const std::vector<std::string>& outputs) const override {
    onnx::ModelProto model = frame_;
    onnx::GraphProto& graph = *model.mutable_graph() = graph_;
    graph.clear_output();
    for (const std::string& name : outputs) declare_output(graph, {name});
    return saved(model);
  }

  MemoryFile cut(const Piece& piece, const std::vector<TensorSpec>& inputs,
                 const std::vector<TensorSpec>& outputs) const override {
    onnx::ModelProto model = frame_;
    // From this version on, initializers need not be inputs.
    model.set_ir_version(std::max<std::int64_t>(model.ir_version(), 4));
    onnx::GraphProto& graph = *model.mutable_graph();
    graph.set_name("layer");
    std::set<std::string> read;
    for (const std::size_t position : piece.nodes) {
      const onnx::NodeProto& node = graph_.node(static_cast<int>(position));
      read.insert(node.input().begin(), node.input().end());
      read.merge(captures_of(node));
      if (const auto* tensor = constant_tensor(node); tensor != nullptr && piece.nodes.size() > 1) {
        (*graph.add_initializer() = *tensor).set_name(node.output(0));
      } else {
        *graph.add_node() = node;
      }
    }
    for (const std::string& name : read) {
      if (weights_.contains(name)) *graph.add_initializer() = *weights_.at(name);
      if (sparse_weights_.contains(name))
        *graph.add_sparse_initializer() = *sparse_weights_.at(name);
    }
    for (const TensorSpec& input : inputs) declare(*graph.add_input(), input);
    for (const TensorSpec& output : outputs) declare_output(graph, output);
    // A branch that is not taken need not suit the sizes, and the data may decide others.
    const auto is_sized = [](const Flow::Source& input) { return input.extent.has_value(); };
    if (std::ranges::count(graph.node(), "If", &onnx::NodeProto::op_type) > 0 ||
        !std::ranges::all_of(piece.inputs, is_sized))
      open_sizes(graph);
    return saved(model);
  }

 private:
  static void open_sizes(onnx::GraphProto& graph) {
    for (auto* edges : {graph.mutable_input(), graph.mutable_output()}) {
      for (onnx::ValueInfoProto& edge : *edges) {
        if (!edge.type().tensor_type().has_shape()) continue;
        for (auto& size :
             *edge.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim())
          size.Clear();
      }
    }
  }

  static void declare(onnx::ValueInfoProto& value, const TensorSpec& spec) {
    value.set_name(spec.name);
    if (spec.dtype != DType::unknown) *value.mutable_type() = type_from(spec.dtype, spec.shape);
  }

  void declare_output(onnx::GraphProto& graph, const TensorSpec& spec) const {
    if (spec.dtype == DType::unknown && declared_outputs_.contains(spec.name)) {
      *graph.add_output() = *declared_outputs_.at(spec.name);
    } else {
      declare(*graph.add_output(), spec);
    }
  }

  onnx::ModelProto frame_;  // The frame is the model without its graph.
  onnx::GraphProto graph_;
  std::map<std::string, const onnx::TensorProto*> weights_;
  std::map<std::string, const onnx::SparseTensorProto*> sparse_weights_;
  std::map<std::string, const onnx::ValueInfoProto*> declared_outputs_;
};

}  // namespace

std::unique_ptr<Slicer> open_slicer(const std::filesystem::path& file,
                                    const std::optional<std::string>& /*signature*/) {
  return std::make_unique<OnnxSlicer>(file);
}

}  // namespace infermeter::onnx_format
