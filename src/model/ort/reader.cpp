#include <map>
#include <set>

#include <onnx/onnx_pb.h>

#include "base/error.hpp"
#include "model/formats.hpp"
#include "model/tflite/flat_buffer.hpp"
#include "ort_generated.h"

namespace infermeter::ort_format {
namespace {

using tflite_format::items;

// Writes the file's graph as ONNX's own messages.
class Translator {
 public:
  // A flat buffer may share its parts, so a small file can stand for a vast model.
  explicit Translator(std::size_t file_size) : room_(16 * file_size) {}

  void translate(const schema::Graph& stored, onnx::GraphProto& graph) {
    graph.set_name("graph");
    std::set<std::string> declared;
    for (const schema::Tensor* tensor : items(stored.initializers())) {
      translate(*tensor, *graph.add_initializer());
      declared.insert(text(tensor->name()));
    }
    for (const schema::SparseTensor* sparse : items(stored.sparse_initializers())) {
      onnx::SparseTensorProto& tensor = *graph.add_sparse_initializer();
      translate(required(sparse->values()), *tensor.mutable_values());
      translate(required(sparse->indices()), *tensor.mutable_indices());
      for (const std::int64_t size : numbers(sparse->sizes())) tensor.add_dims(size);
      declared.insert(tensor.values().name());
    }
    for (const schema::Node* node : items(stored.nodes())) translate(*node, *graph.add_node());

    std::map<std::string, const schema::Type*> types;
    for (const schema::Value* value : items(stored.values()))
      types[text(value->name())] = value->type();
    const auto declare = [&](const std::string& name, onnx::ValueInfoProto& value) {
      value.set_name(name);
      if (types[name] != nullptr) translate(*types[name], *value.mutable_type());
      declared.insert(name);
    };
    for (const auto* name : items(stored.inputs())) declare(text(name), *graph.add_input());
    for (const auto* name : items(stored.outputs())) declare(text(name), *graph.add_output());
    // These give the shapes after operators that only ONNX Runtime knows.
    for (const onnx::NodeProto& node : graph.node()) {
      for (const std::string& name : node.output()) {
        if (!name.empty() && !declared.contains(name) && types[name] != nullptr)
          declare(name, *graph.add_value_info());
      }
    }
  }

  template <typename Table>
  static const Table& required(const Table* table) {
    if (table == nullptr) throw BadInput("it is damaged: a part of its graph is missing");
    return *table;
  }

  std::string text(const flatbuffers::String* stored) {
    take(flatbuffers::VectorLength(stored));
    return flatbuffers::GetString(stored);
  }

 private:
  void take(std::size_t bytes) {
    constexpr std::size_t overhead = 8;
    if (bytes + overhead > room_)
      throw BadInput("its shared parts expand past the limit of 16 times the file's size");
    room_ -= bytes + overhead;
  }

  template <typename T>
  std::vector<T> numbers(const flatbuffers::Vector<T>* stored) {
    take(flatbuffers::VectorLength(stored) * sizeof(T));
    return items(stored);
  }

  void translate(const schema::Tensor& stored, onnx::TensorProto& tensor) {
    tensor.set_name(text(stored.name()));
    if (stored.external_offset() >= 0)
      throw BadInput("the data of its tensor '{}' is in another file", tensor.name());
    tensor.set_data_type(stored.element());
    for (const std::int64_t size : numbers(stored.sizes())) tensor.add_dims(size);
    for (const auto* element : items(stored.strings())) tensor.add_string_data(text(element));
    if (stored.data() == nullptr) return;
    take(stored.data()->size());
    tensor.set_raw_data(stored.data()->data(), stored.data()->size());
  }

  void translate(const schema::Type& stored, onnx::TypeProto& type) {
    if (const auto* sequence = stored.kind_as_SequenceType())
      translate(required(sequence->element()), *type.mutable_sequence_type()->mutable_elem_type());
    if (const auto* map = stored.kind_as_MapType()) {
      type.mutable_map_type()->set_key_type(map->key());
      translate(required(map->value()), *type.mutable_map_type()->mutable_value_type());
    }
    const auto* tensor = stored.kind_as_TensorType();
    if (tensor == nullptr) return;
    type.mutable_tensor_type()->set_elem_type(tensor->element());
    if (tensor->shape() == nullptr) return;
    onnx::TensorShapeProto& shape = *type.mutable_tensor_type()->mutable_shape();
    for (const schema::Axis* axis : items(tensor->shape()->axes())) {
      take(0);
      onnx::TensorShapeProto::Dimension& dimension = *shape.add_dim();
      const schema::Size* size = axis->size();
      if (size != nullptr && size->kind() == 1) dimension.set_dim_value(size->number());
      if (size != nullptr && size->kind() == 2) dimension.set_dim_param(text(size->name()));
    }
  }

  void translate(const schema::Attribute& stored, onnx::AttributeProto& attribute) {
    using Proto = onnx::AttributeProto;
    attribute.set_name(text(stored.name()));
    if (!Proto::AttributeType_IsValid(stored.type()))
      throw BadInput("it is damaged: attribute '{}' has no type", attribute.name());
    attribute.set_type(static_cast<Proto::AttributeType>(stored.type()));
    if (attribute.type() == Proto::FLOAT) attribute.set_f(stored.real());
    if (attribute.type() == Proto::INT) attribute.set_i(stored.integer());
    if (stored.text() != nullptr) attribute.set_s(text(stored.text()));
    if (stored.tensor() != nullptr) translate(*stored.tensor(), *attribute.mutable_t());
    if (stored.graph() != nullptr) translate(*stored.graph(), *attribute.mutable_g());
    for (const float value : numbers(stored.reals())) attribute.add_floats(value);
    for (const std::int64_t value : numbers(stored.integers())) attribute.add_ints(value);
    for (const auto* value : items(stored.texts())) attribute.add_strings(text(value));
  }

  void translate(const schema::Node& stored, onnx::NodeProto& node) {
    node.set_name(text(stored.name()));
    node.set_domain(text(stored.domain()));
    node.set_op_type(text(stored.op()));
    for (const auto* name : items(stored.inputs())) node.add_input(text(name));
    for (const auto* name : items(stored.outputs())) node.add_output(text(name));
    for (const schema::Attribute* attribute : items(stored.attributes()))
      translate(*attribute, *node.add_attribute());
  }

  std::size_t room_;
};

std::string as_onnx(std::string_view bytes) {
  if (bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE)
    throw BadInput("it is past the limit of 2 GiB that an .ort file holds");
  constexpr flatbuffers::uoffset_t most_tables = 5'000'000;
  flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size(),
                                 128, most_tables);
  if (!schema::VerifySessionBuffer(verifier))
    throw BadInput("it is a truncated or damaged .ort model, of {} bytes", bytes.size());
  const schema::Model& stored = Translator::required(schema::GetSession(bytes.data())->model());
  Translator translator(bytes.size());
  onnx::ModelProto model;
  model.set_ir_version(stored.ir_version());
  for (const schema::Opset* opset : items(stored.opsets())) {
    onnx::OperatorSetIdProto& import = *model.add_opset_import();
    import.set_domain(translator.text(opset->domain()));
    import.set_version(opset->version());
  }
  translator.translate(Translator::required(stored.graph()), *model.mutable_graph());
  return model.SerializeAsString();
}

}  // namespace

// An .ort file is an ONNX graph, often already optimised, as a flat buffer.
ModelFile read(const ModelBytes& file) {
  const std::string translated = as_onnx(file.graph);
  if (translated.empty()) throw BadInput("its graph is past ONNX's limit of 2 GiB");
  return onnx_format::read({file.path.filename(), translated});
}

}  // namespace infermeter::ort_format
