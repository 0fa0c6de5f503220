#include "model/tflite/network.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "base/error.hpp"
#include "base/tensors/elements.hpp"
#include "base/text.hpp"
#include "model/tflite/flat_buffer.hpp"

namespace infermeter::tflite_format {
namespace {

DType dtype_of(int type) {
  using enum DType;
  constexpr std::array types{float32,  float16, int32,     uint8,         int64,      string,
                             boolean,  int16,   complex64, int8,          float64,    complex128,
                             uint64,   unknown, unknown,   uint32,        uint16,     int4,
                             bfloat16, int2,    uint4,     float8_e4m3fn, float8_e5m2};
  return type >= 0 && type < std::ssize(types) ? types.at(type) : unknown;
}

Shape sizes_of(const flatbuffers::Vector<int>* stored) {
  const std::vector<int> sizes = items(stored);
  return {sizes.begin(), sizes.end()};
}

void require(bool holds, std::string_view what) {
  if (!holds) throw BadInput("it is damaged: {}", what);
}

// The parts of a flat buffer can be shared, so a small file can stand for a vast model.
void require_within_limits(const schema::Model& model) {
  using flatbuffers::VectorLength;
  std::int64_t parts = 0;
  std::int64_t bytes = 0;
  const auto add = [&](std::int64_t numbers, const flatbuffers::String* name) {
    bytes += numbers * std::int64_t{sizeof(std::int64_t)} + VectorLength(name);
    if (++parts > most_tflite_parts || bytes > 100'000'000) {
      throw BadInput(
          "it is past the limit of {} operators and tensors, with 100 MB of names and lists",
          most_tflite_parts);
    }
  };
  const auto codes = items(model.codes());
  for (const schema::Signature* signature : items(model.signatures())) add(0, signature->key());
  for (const schema::Graph* graph : items(model.graphs())) {
    add(VectorLength(graph->inputs()) + VectorLength(graph->outputs()), nullptr);
    for (const schema::Tensor* tensor : items(graph->tensors()))
      add(VectorLength(tensor->shape()) + VectorLength(tensor->shape_signature()), tensor->name());
    for (const schema::Operator* node : items(graph->operators())) {
      require(node->code_index() < codes.size(), "it refers to an operator that it lacks");
      add(VectorLength(node->inputs()) + VectorLength(node->outputs()) +
              VectorLength(node->intermediates()) + VectorLength(node->mutating_inputs()),
          codes[node->code_index()]->custom_name());
    }
  }
}

// The format needs no names, and some files have none. A runtime finds the edges by theirs.
void name_apart(Subgraph& graph) {
  std::set<int> edges(graph.inputs.begin(), graph.inputs.end());
  edges.insert(graph.outputs.begin(), graph.outputs.end());
  std::set<std::string> taken{""};
  for (const int edge : edges) taken.insert(graph.values[edge].declared.name);
  for (int index = 0; index < std::ssize(graph.values); ++index) {
    std::string& name = graph.values[index].declared.name;
    while (!edges.contains(index) && !taken.insert(name).second) name += fmt::format("#{}", index);
  }
}

class Parser {
 public:
  explicit Parser(std::string_view bytes)
      : bytes_(bytes),
        model_(*schema::GetModel(bytes.data())),
        buffers_(items(model_.buffers())),
        codes_(items(model_.codes())) {}

  Network parse(const std::optional<std::string>& signature) {
    require_within_limits(model_);
    const std::vector<std::string>& names = network_.signatures = signatures_of(model_);
    if (signature && !has(names, *signature)) {
      throw BadInput("it has no signature '{}'{}; its signatures are: {}", *signature,
                     suggestion(*signature, names), names.empty() ? "none" : join(names));
    }
    for (const auto* graph : items(model_.graphs())) {
      network_.graphs.push_back(read_graph(*graph));
    }
    network_.main = graph_of_signature(model_, position_of_signature(model_, signature));
    require(network_.main < network_.graphs.size(), "it has no graph");
    require(!network_.graphs[network_.main].outputs.empty(), "it has no outputs");
    expanded_size(static_cast<int>(network_.main), 0);
    return std::move(network_);
  }

 private:
  std::int64_t expanded_size(int index, int depth) {
    constexpr int deepest = 64;
    require(index >= 0 && index < std::ssize(network_.graphs) && depth < deepest,
            "a composite operator refers to itself, or to a graph that the file lacks");
    if (const auto known = expanded_sizes_.find(index); known != expanded_sizes_.end())
      return known->second;
    const Subgraph& graph = network_.graphs[index];
    std::int64_t size = std::ssize(graph.nodes) + std::ssize(graph.values);
    for (const Node& node : graph.nodes) {
      if (node.decomposition) size += expanded_size(*node.decomposition, depth + 1);
      if (size > most_tflite_parts) {
        throw BadInput("its composite operators expand past the limit of {} operators and tensors",
                       most_tflite_parts);
      }
    }
    return expanded_sizes_[index] = size;
  }

  Subgraph read_graph(const schema::Graph& stored) {
    Subgraph graph{.inputs = items(stored.inputs()), .outputs = items(stored.outputs())};
    for (const auto* tensor : items(stored.tensors())) {
      graph.values.push_back(read_value(*tensor));
    }
    const auto require_tensors = [&](const std::vector<int>& indices, int lowest) {
      for (const int index : indices) {
        require(index >= lowest && index < std::ssize(graph.values),
                "it refers to a tensor that it lacks");
      }
    };
    require_tensors(graph.inputs, 0);
    require_tensors(graph.outputs, 0);
    name_apart(graph);
    for (const auto* node : items(stored.operators())) {
      graph.nodes.push_back(read_node(*node));
      require_tensors(graph.nodes.back().inputs, -1);
      require_tensors(graph.nodes.back().outputs, 0);
    }
    return graph;
  }

  Node read_node(const schema::Operator& stored) const {
    const schema::OperatorCode& code = *codes_[stored.code_index()];
    schema::OperatorT unpacked;
    stored.UnPackTo(&unpacked);
    Node node{
        .op = builtin_name(code_of(code)), .inputs = unpacked.inputs, .outputs = unpacked.outputs};
    if (unpacked.options.value != nullptr) node.options = std::move(unpacked.options);
    const auto* composite = unpacked.later_options.AsComposite();
    if (composite != nullptr && node.op == "STABLEHLO_COMPOSITE")
      node.decomposition = composite->graph;
    node.custom = node.op == "CUSTOM";
    if (node.custom) node.op = flatbuffers::GetString(code.custom_name());
    return node;
  }

  std::string_view data_of(const schema::Tensor& tensor) const {
    if (tensor.buffer() == 0) return {};
    require(tensor.buffer() < buffers_.size(), "it refers to a buffer that it lacks");
    const schema::Buffer& buffer = *buffers_[tensor.buffer()];
    if (buffer.data() != nullptr)
      return {reinterpret_cast<const char*>(buffer.data()->data()), buffer.data()->size()};
    if (buffer.offset() <= 1) return {};
    if (buffer.offset() > bytes_.size() || buffer.size() > bytes_.size() - buffer.offset()) {
      throw BadInput("it is truncated: it ends after {} bytes, in the middle of its weights",
                     bytes_.size());
    }
    return bytes_.substr(buffer.offset(), buffer.size());
  }

  Value read_value(const schema::Tensor& tensor) {
    Value value{.declared = {flatbuffers::GetString(tensor.name()), dtype_of(tensor.type())},
                .stored_shape = sizes_of(tensor.shape())};
    const DType dtype = value.declared.dtype;
    for (std::int64_t& size : value.stored_shape) size = size < 0 ? 1 : size;
    value.declared.set_shape(value.stored_shape);
    const Shape signature = sizes_of(tensor.shape_signature());
    for (std::size_t axis = 0; axis < std::min(signature.size(), value.stored_shape.size());
         ++axis) {
      if (signature[axis] < 0) (*value.declared.dimensions)[axis].size.reset();
    }
    value.declared.quantisation = quantisation_of(tensor, dtype);

    const std::string_view data = data_of(tensor);
    if (!data.empty() || tensor.is_variable()) value.shape = value.stored_shape;
    if (data.empty()) return value;
    const auto place = static_cast<std::size_t>(data.data() - bytes_.data());
    const std::int64_t count = element_count(value.stored_shape);
    value.stored = {place, count, dtype};
    if (tensor.sparsity() != nullptr || !is_numeric(dtype)) return value;
    require(std::ssize(data) >= byte_size(dtype, value.stored_shape),
            fmt::format("the data of tensor '{}' does not fit its shape", value.declared.name));
    if (scanned_.insert(place).second) {
      scanned_bytes_ += data.size();
      require(scanned_bytes_ <= bytes_.size(), "its buffers overlap");
      network_.subnormal_weights += count_subnormals(dtype, data);
    }
    value.integers = integers_in(dtype, data.substr(0, byte_size(dtype, value.stored_shape)));
    return value;
  }

  static std::optional<Quantisation> quantisation_of(const schema::Tensor& tensor, DType dtype) {
    const schema::Quantisation* stored = tensor.quantisation();
    if (stored == nullptr || !is_integer(dtype)) return std::nullopt;
    const auto scales = items(stored->scale());
    if (scales.size() != 1 || !std::isfinite(scales[0]) || scales[0] <= 0) return std::nullopt;
    // Converters do not always align these, so they are read as bytes.
    const auto* zero = stored->zero_point();
    const bool has_zero = zero != nullptr && zero->size() > 0;
    return Quantisation{
        scales[0], has_zero
                       ? static_cast<std::int64_t>(element_at(
                             DType::int64, {reinterpret_cast<const char*>(zero->Data()), 8}, 0))
                       : 0};
  }

  std::string_view bytes_;
  const schema::Model& model_;
  std::vector<const schema::Buffer*> buffers_;
  std::vector<const schema::OperatorCode*> codes_;
  std::set<std::size_t> scanned_;
  std::size_t scanned_bytes_ = 0;
  std::map<int, std::int64_t> expanded_sizes_;
  Network network_;
};

}  // namespace

Network parse_network(std::string_view bytes, const std::optional<std::string>& signature) {
  if (!is_whole(bytes)) {
    throw BadInput(
        "it is a truncated or damaged TensorFlow Lite model, of {} bytes, or past the limit of {} "
        "operators and tensors",
        bytes.size(), most_tflite_parts);
  }
  return Parser(bytes).parse(signature);
}

}  // namespace infermeter::tflite_format
