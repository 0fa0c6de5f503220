#include <algorithm>
#include <map>
#include <set>

#include "model/tflite/flat_buffer.hpp"
#include "runtimes/litert/litert_loaded_model.hpp"

namespace infermeter::litert {
namespace {

namespace schema = tflite_format::schema;
using flatbuffers::Offset;
using tflite_format::items;
using Fields = std::map<int, Offset<void>>;

// Finds the fields that hold the position of data that follows the flat buffer.
std::set<const std::uint8_t*> trailing_positions(const schema::Model& model) {
  std::set<const std::uint8_t*> fields;
  const auto add = [&](const void* table, flatbuffers::voffset_t field) {
    fields.insert(static_cast<const flatbuffers::Table*>(table)->GetAddressOf(field));
  };
  for (const schema::Buffer* buffer : items(model.buffers())) {
    if (buffer->offset() > 1) add(buffer, schema::Buffer::VT_OFFSET);
  }
  for (const schema::Graph* graph : items(model.graphs())) {
    for (const schema::Operator* node : items(graph->operators())) {
      if (node->custom_options_offset() > 1) add(node, schema::Operator::VT_CUSTOM_OPTIONS_OFFSET);
    }
  }
  return fields;
}

// An extension is a new root in front of the old bytes, from which it takes all that is unchanged.
class Extension {
 public:
  explicit Extension(const Bytes& old)
      : old_(old), model_(*schema::GetModel(old.data())), trailing_(trailing_positions(model_)) {
    // The builder holds under 2 GiB, so it gets none of the data that follows the flat buffer.
    const std::size_t flat = first_trailing_byte();
    builder.ForceVectorAlignment(flat, 1, alignment);
    builder.TrackMinAlign(alignment);
    builder.PushBytes(old.data(), flat);
    size_ = builder.GetSize();
  }

  Offset<void> kept(const void* object) const {
    return size_ - static_cast<flatbuffers::uoffset_t>(static_cast<const std::uint8_t*>(object) -
                                                       old_.data());
  }

  template <typename T>
  std::vector<Offset<void>> kept_items(const flatbuffers::Vector<T>* list) const {
    std::vector<Offset<void>> offsets;
    for (const auto* item : items(list)) offsets.push_back(kept(item));
    return offsets;
  }

  Offset<void> list_of(const std::vector<Offset<void>>& offsets) {
    return builder.CreateVector(offsets).Union();
  }

  // Adds to the open table the old one's fields from `first` to `last`, all of them offsets.
  void keep_fields(const void* table, int first, int last, const Fields& replaced) {
    for (int field = first; field <= last; ++field) {
      const auto place = flatbuffers::FieldIndexToOffset(field);
      const auto* old =
          static_cast<const flatbuffers::Table*>(table)->GetPointer<const std::uint8_t*>(place);
      if (replaced.contains(field)) {
        builder.AddOffset(place, replaced.at(field));
      } else if (old != nullptr) {
        builder.AddOffset(place, kept(old));
      }
    }
  }

  // Returns the whole file, whose model has these fields in place of its own.
  Bytes finish(const Fields& replaced) {
    const auto start = builder.StartTable();
    builder.AddElement<std::uint32_t>(schema::Model::VT_VERSION, model_.version(), 0);
    keep_fields(&model_, 1, 9, replaced);
    schema::FinishModelBuffer(builder, builder.EndTable(start));
    const std::size_t shift = builder.GetSize() - size_;
    Bytes bytes(builder.GetBufferPointer(), builder.GetBufferPointer() + shift);
    bytes.insert(bytes.end(), old_.begin(), old_.end());
    for (const std::uint8_t* field : trailing_) {
      flatbuffers::WriteScalar<std::uint64_t>(
          &bytes[shift + (field - old_.data())],
          flatbuffers::ReadScalar<std::uint64_t>(field) + shift);
    }
    return bytes;
  }

  flatbuffers::FlatBufferBuilder builder;

 private:
  static constexpr std::size_t alignment = 16;

  std::size_t first_trailing_byte() const {
    std::uint64_t first = old_.size();
    for (const std::uint8_t* field : trailing_)
      first = std::min(first, flatbuffers::ReadScalar<std::uint64_t>(field));
    return first;
  }

  const Bytes& old_;
  const schema::Model& model_;
  std::set<const std::uint8_t*> trailing_;
  flatbuffers::uoffset_t size_ = 0;
};

}  // namespace

Bytes with_copies(Bytes bytes, std::size_t graph_index, const std::vector<int>& outputs) {
  const schema::Model& model = *schema::GetModel(bytes.data());
  const schema::Graph& graph = *model.graphs()->Get(graph_index);
  const auto first_new = static_cast<int>(graph.tensors()->size());
  for (const schema::Operator* node : *graph.operators()) {
    for (const auto* operands : {node->inputs(), node->outputs()}) {
      for (flatbuffers::uoffset_t i = 0; i < flatbuffers::VectorLength(operands); ++i) {
        const auto position = std::ranges::find(outputs, operands->Get(i));
        if (position == outputs.end()) continue;
        const_cast<flatbuffers::Vector<int>*>(operands)->Mutate(
            i, first_new + static_cast<int>(position - outputs.begin()));
      }
    }
  }
  Extension extension(bytes);
  flatbuffers::FlatBufferBuilder& builder = extension.builder;
  auto tensors = extension.kept_items(graph.tensors());
  auto operators = extension.kept_items(graph.operators());
  auto codes = extension.kept_items(model.codes());
  for (const int output : outputs) {
    const std::vector from{static_cast<int>(tensors.size())};
    const std::vector to{output};
    const Offset<void> twin = tensors[output];
    tensors.push_back(twin);
    operators.push_back(schema::CreateOperatorDirect(builder, codes.size(), &from, &to).Union());
  }
  constexpr int cast = 53;
  codes.push_back(schema::CreateOperatorCode(builder, cast, 0, cast).Union());

  const Fields of_graph{{0, extension.list_of(tensors)}, {3, extension.list_of(operators)}};
  auto graphs = extension.kept_items(model.graphs());
  const auto start = builder.StartTable();
  extension.keep_fields(&graph, 0, 4, of_graph);
  graphs[graph_index] = builder.EndTable(start);
  return extension.finish({{1, extension.list_of(codes)}, {2, extension.list_of(graphs)}});
}

Bytes with_signature(const Bytes& bytes, std::size_t graph_index) {
  const schema::Model& model = *schema::GetModel(bytes.data());
  Extension extension(bytes);
  const auto aliases_of = [&](const flatbuffers::Vector<int>* tensors) {
    std::vector<Offset<schema::Alias>> aliases;
    for (const int tensor : items(tensors)) {
      const std::string name = std::to_string(aliases.size());
      aliases.push_back(schema::CreateAliasDirect(extension.builder, name.c_str(), tensor));
    }
    return aliases;
  };
  auto signatures = extension.kept_items(model.signatures());
  const auto add = [&](std::size_t index, const char* name) {
    const schema::Graph& graph = *items(model.graphs()).at(index);
    const auto inputs = aliases_of(graph.inputs());
    const auto outputs = aliases_of(graph.outputs());
    signatures.push_back(
        schema::CreateSignatureDirect(extension.builder, &inputs, &outputs, name, index).Union());
  };
  if (signatures.empty()) add(0, "infermeter.main");
  add(graph_index, "infermeter.added");
  return extension.finish({{7, extension.list_of(signatures)}});
}

}  // namespace infermeter::litert
