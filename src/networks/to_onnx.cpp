#include "networks/to_onnx.hpp"

#include <algorithm>
#include <array>

#include <google/protobuf/wire_format_lite.h>

#include "base/random.hpp"
#include "base/system/cores.hpp"
#include "model/onnx/protos.hpp"
#include "model/onnx/reader.hpp"

namespace infermeter::networks {
namespace {

void declare(onnx::ValueInfoProto& value, const TensorSpec& spec, bool has_batch = true) {
  Port port{.dtype = spec.dtype};
  port.set_shape(spec.shape);
  if (has_batch) port.dimensions->insert(port.dimensions->begin(), {.name = "batch"});
  value.set_name(spec.name);
  *value.mutable_type() = onnx_format::type_from(port);
}

int ir_version_for(int opset) {
  if (opset > 18) return 9;
  return opset > 14 ? 8 : 7;
}

void add_node(onnx::NodeProto& proto, const Node& node) {
  proto.set_op_type(node.op);
  proto.set_name(node.name);
  proto.add_output(node.name);
  for (const std::string& output : node.more_outputs) proto.add_output(output);
  for (const std::string& input : node.inputs) proto.add_input(input);
  for (const auto& [name, value] : node.attributes) {
    onnx::AttributeProto& attribute = *proto.add_attribute();
    attribute.set_name(name);
    if (const auto* integer = std::get_if<std::int64_t>(&value)) {
      attribute.set_type(onnx::AttributeProto::INT);
      attribute.set_i(*integer);
    } else if (const auto* real = std::get_if<float>(&value)) {
      attribute.set_type(onnx::AttributeProto::FLOAT);
      attribute.set_f(*real);
    } else if (const auto* text = std::get_if<std::string>(&value)) {
      attribute.set_type(onnx::AttributeProto::STRING);
      attribute.set_s(*text);
    } else if (const auto* reals = std::get_if<std::vector<float>>(&value)) {
      attribute.set_type(onnx::AttributeProto::FLOATS);
      attribute.mutable_floats()->Add(reals->begin(), reals->end());
    } else {
      attribute.set_type(onnx::AttributeProto::INTS);
      for (const std::int64_t item : std::get<Shape>(value)) attribute.add_ints(item);
    }
  }
}

onnx::ModelProto without_weights(const Blueprint& blueprint) {
  onnx::ModelProto model;
  model.set_ir_version(ir_version_for(blueprint.opset));
  model.set_producer_name("infermeter");
  model.add_opset_import()->set_version(blueprint.opset);
  onnx::GraphProto& graph = *model.mutable_graph();
  graph.set_name(blueprint.name);
  declare(*graph.add_input(), blueprint.input);
  for (const TensorSpec& output : blueprint.outputs) declare(*graph.add_output(), output);
  for (const Node& node : blueprint.nodes) add_node(*graph.add_node(), node);
  for (const Weight& weight : blueprint.weights) {
    const TensorSpec spec{weight.name, DType::float32, weight.shape};
    *graph.add_initializer() = onnx_format::proto_from({spec});
    if (blueprint.lists_weights) declare(*graph.add_input(), spec, false);
  }
  return model;
}

// Returns the tag and the length of a field whose `size` bytes are to follow.
std::string field_header(int number, std::size_t size) {
  using google::protobuf::internal::WireFormatLite;
  using google::protobuf::io::CodedOutputStream;
  std::array<std::uint8_t, 16> header{};
  auto* end = WireFormatLite::WriteTagToArray(number, WireFormatLite::WIRETYPE_LENGTH_DELIMITED,
                                              header.data());
  return {header.data(), CodedOutputStream::WriteVarint64ToArray(size, end)};
}

// Serialises an initializer up to where its values start.
std::string initializer_header(onnx::TensorProto tensor, std::size_t value_bytes) {
  tensor.clear_raw_data();
  const std::string head = tensor.SerializeAsString() +
                           field_header(onnx::TensorProto::kRawDataFieldNumber, value_bytes);
  return field_header(onnx::GraphProto::kInitializerFieldNumber, head.size() + value_bytes) + head;
}

constexpr std::int64_t chunk_elements = 1 << 15;

struct ValueChunk {
  std::size_t weight;
  std::int64_t first;
  std::int64_t offset;  // The chunk lies at this place in the file.
};

void write_values(MemoryFile& file, const Weight& weight, const ValueChunk& chunk,
                  std::uint64_t seed) {
  // The weights' streams count down from the top, and those of inputs up from zero.
  Random random(seed, ~chunk.weight);
  random.discard(chunk.first);
  std::vector<float> values(std::min(element_count(weight.shape) - chunk.first, chunk_elements));
  for (float& value : values) value = weight.centre + weight.spread * (2 * random.uniform() - 1);
  file.write_at(chunk.offset,
                {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)});
}

}  // namespace

std::shared_ptr<const Model> structure_of(const Blueprint& blueprint) {
  return onnx_format::model_from(without_weights(blueprint));
}

// The weights are streamed, since each copy of VGG's would cost a second in page faults.
MemoryFile serialise(const Blueprint& blueprint, std::uint64_t seed) {
  onnx::ModelProto model = without_weights(blueprint);
  std::vector<std::string> headers;
  std::size_t weight_bytes = 0;
  for (const onnx::TensorProto& tensor : model.graph().initializer()) {
    const std::size_t size = byte_size(DType::float32, onnx_format::spec_from(tensor).shape);
    weight_bytes += headers.emplace_back(initializer_header(tensor, size)).size() + size;
  }
  model.mutable_graph()->clear_initializer();
  const std::string nodes = model.graph().SerializeAsString();
  model.clear_graph();

  MemoryFile file;
  std::int64_t end = 0;
  const auto add = [&](const std::string& bytes) {
    file.write_at(std::exchange(end, end + std::ssize(bytes)), bytes);
  };
  add(model.SerializeAsString() +
      field_header(onnx::ModelProto::kGraphFieldNumber, nodes.size() + weight_bytes) + nodes);
  std::vector<ValueChunk> chunks;
  for (std::size_t i = 0; i < headers.size(); ++i) {
    add(headers[i]);
    const std::int64_t elements = element_count(blueprint.weights[i].shape);
    for (std::int64_t first = 0; first < elements; first += chunk_elements)
      chunks.push_back({i, first, end + first * std::int64_t{sizeof(float)}});
    end += elements * std::int64_t{sizeof(float)};
  }
  // A search space's small networks are made side by side already.
  constexpr std::int64_t worth_threads = 10'000'000;
  for_each_index(chunks.size(), end > worth_threads, [&](std::size_t i) {
    write_values(file, blueprint.weights[chunks[i].weight], chunks[i], seed);
  });
  return file;
}

}  // namespace infermeter::networks
