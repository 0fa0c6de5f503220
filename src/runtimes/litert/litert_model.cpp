#include "runtimes/litert/litert_model.hpp"

#include <algorithm>
#include <set>

#include "model/tflite/flat_buffer.hpp"

namespace infermeter::litert {
namespace {

namespace schema = tflite_format::schema;
using flatbuffers::Offset;
using tflite_format::items;
using tflite_format::main_graph_of;
using Bytes = std::vector<std::uint8_t>;

std::vector<const schema::Tensor*> variables_of(const schema::Model& model) {
  std::vector<const schema::Tensor*> variables;
  for (const schema::Graph* graph : items(model.graphs())) {
    std::ranges::copy_if(items(graph->tensors()), std::back_inserter(variables),
                         &schema::Tensor::is_variable);
  }
  return variables;
}

// The main graph's outputs that LiteRT does not write into the caller's buffers: those that may be
// sized while running, and those that it computes once, beforehand, from shapes and weights.
std::vector<int> dynamic_outputs(const schema::Model& model) {
  // UNIQUE, WHERE, IF, WHILE and the two NON_MAX_SUPPRESSIONs.
  static const std::set<int> always{103, 109, 118, 119, 120, 121};
  // Those that take sizes or axes as operands: reshapes, pads, slices, reductions, resizes...
  static const std::set<int> by_operands{22, 23, 34, 37, 38, 39,  40,  45,  48,  49,  56,
                                         60, 65, 67, 68, 69, 70,  74,  79,  81,  82,  85,
                                         89, 91, 94, 96, 97, 100, 102, 122, 125, 130, 140};
  const schema::Graph& graph = *items(model.graphs()).at(main_graph_of(model));
  const auto tensors = items(graph.tensors());
  const auto buffers = items(model.buffers());
  const auto codes = items(model.codes());
  // Weights that follow the flat buffer would move.
  if (std::ranges::any_of(buffers, [](const auto* buffer) { return buffer->offset() > 1; }))
    return {};
  std::set<int> fixed;
  const auto is_stored = [&](int index) {
    const std::size_t buffer = tensors.at(index)->buffer();
    return buffer > 0 && flatbuffers::VectorLength(buffers.at(buffer)->data()) > 0;
  };
  const auto is_fixed = [&](int index) {
    return index < 0 || fixed.contains(index) || is_stored(index);
  };
  const auto is_computed_size = [&](int index) {
    constexpr int int32 = 2;
    constexpr int int64 = 4;
    if (index < 0) return false;
    const auto type = tensors.at(index)->type();
    return !is_stored(index) && (type == int32 || type == int64);
  };
  const std::vector<int> outputs = items(graph.outputs());
  std::vector<int> found;
  for (const schema::Operator* node : items(graph.operators())) {
    constexpr int shape = 77;
    constexpr int rank = 110;
    const int code = tflite_format::code_of(*codes.at(node->code_index()));
    const std::vector<int> operands = items(node->inputs());
    const std::vector<int> results = items(node->outputs());
    if (code == shape || code == rank ||
        (!operands.empty() && std::ranges::all_of(operands, is_fixed))) {
      fixed.insert(results.begin(), results.end());
    } else if (!always.contains(code) &&
               !(by_operands.contains(code) && std::ranges::any_of(operands, is_computed_size))) {
      continue;
    }
    std::ranges::copy_if(results, std::back_inserter(found),
                         [&](int index) { return std::ranges::count(outputs, index) > 0; });
  }
  return found;
}

// A new root in front of the old bytes, from which it takes all that stays the same.
class Extension {
 public:
  explicit Extension(const Bytes& old) : start_(old.data()) {
    builder.ForceVectorAlignment(old.size(), 1, 16);
    builder.TrackMinAlign(16);
    builder.PushBytes(old.data(), old.size());
    size_ = builder.GetSize();
  }

  Offset<void> kept(const void* object) const {
    return size_ -
           static_cast<flatbuffers::uoffset_t>(static_cast<const std::uint8_t*>(object) - start_);
  }

  template <typename T>
  std::vector<Offset<void>> kept_items(const flatbuffers::Vector<T>* list) const {
    std::vector<Offset<void>> offsets;
    for (const auto* item : items(list)) offsets.push_back(kept(item));
    return offsets;
  }

  // Adds to the open table the old one's fields from `first` to `last`, all of them offsets.
  void keep_fields(const void* table, int first, int last,
                   const std::map<int, Offset<void>>& replaced) {
    for (int field = first; field <= last; ++field) {
      const auto place = flatbuffers::FieldIndexToOffset(field);
      const auto* old =
          static_cast<const flatbuffers::Table*>(table)->GetPointer<const std::uint8_t*>(place);
      if (old != nullptr)
        builder.AddOffset(place, replaced.contains(field) ? replaced.at(field) : kept(old));
    }
  }

  flatbuffers::FlatBufferBuilder builder;

 private:
  const std::uint8_t* start_;
  flatbuffers::uoffset_t size_ = 0;
};

// Each such output's operators get a tensor of their own, and a CAST to its own type copies that.
Bytes with_copies(Bytes bytes, const std::vector<int>& outputs) {
  const schema::Model& model = *schema::GetModel(bytes.data());
  const schema::Graph& graph = *model.graphs()->Get(main_graph_of(model));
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

  const auto list = [&](const std::vector<Offset<void>>& offsets) {
    return builder.CreateVector(offsets).Union();
  };
  const std::map<int, Offset<void>> of_graph{{0, list(tensors)}, {3, list(operators)}};
  auto graphs = extension.kept_items(model.graphs());
  auto start = builder.StartTable();
  extension.keep_fields(&graph, 0, 4, of_graph);
  graphs[main_graph_of(model)] = builder.EndTable(start);
  const std::map<int, Offset<void>> of_model{{1, list(codes)}, {2, list(graphs)}};
  start = builder.StartTable();
  builder.AddElement<std::uint32_t>(schema::Model::VT_VERSION, model.version(), 0);
  extension.keep_fields(&model, 1, 9, of_model);
  schema::FinishModelBuffer(builder, builder.EndTable(start));
  return {builder.GetBufferPointer(), builder.GetBufferPointer() + builder.GetSize()};
}

void mark_variable(const schema::Tensor* tensor, bool is_variable) {
  auto* table = reinterpret_cast<flatbuffers::Table*>(const_cast<schema::Tensor*>(tensor));
  table->SetField<std::uint8_t>(schema::Tensor::VT_IS_VARIABLE, is_variable ? 1 : 0);
}

}  // namespace

LoadedModel::LoadedModel(const Api& api, Handle environment, const std::string& path) {
  const MappedFile file(path);
  const auto* stored = reinterpret_cast<const std::uint8_t*>(file.bytes().data());
  if (!tflite_format::is_whole(file.bytes())) throw Failure("it is damaged");
  const schema::Model& original = *schema::GetModel(stored);
  main_graph_ = main_graph_of(original);
  const std::vector<int> outputs = dynamic_outputs(original);
  if (outputs.empty() && variables_of(original).empty()) {
    model_ = api.own("Model", api.create_model.get(environment, path.c_str()));
    return;
  }
  const auto tensors = items(original.graphs()->Get(main_graph_)->tensors());
  for (const int output : outputs)
    copied_outputs_.push_back(flatbuffers::GetString(tensors.at(output)->name()));
  bytes_.assign(stored, stored + file.bytes().size());
  if (!outputs.empty()) bytes_ = with_copies(std::move(bytes_), outputs);
  // The interpreter is built later, from the same bytes.
  const std::vector<const schema::Tensor*> variables =
      variables_of(*schema::GetModel(bytes_.data()));
  for (const schema::Tensor* tensor : variables) mark_variable(tensor, false);
  model_ =
      api.own("Model", api.create_model_from_bytes.get(environment, bytes_.data(), bytes_.size()));
  for (const schema::Tensor* tensor : variables) mark_variable(tensor, true);
}

}  // namespace infermeter::litert
