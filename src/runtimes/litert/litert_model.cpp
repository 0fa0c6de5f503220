#include "runtimes/litert/litert_model.hpp"

#include <algorithm>
#include <set>

#include "model/tflite/flat_buffer.hpp"

namespace infermeter::litert {
namespace {

namespace schema = tflite_format::schema;
using tflite_format::items;

constexpr int read_variable = 143;

bool holds_sizes(const schema::Tensor& tensor) {
  constexpr int int32 = 2;
  constexpr int int64 = 4;
  return tensor.type() == int32 || tensor.type() == int64;
}

const schema::Tensor& result_of(const schema::Operator& node, const schema::Graph& graph) {
  const int index = items(node.outputs()).at(0);
  if (index < 0 || index >= static_cast<int>(flatbuffers::VectorLength(graph.tensors())))
    throw Failure("it is damaged");
  return *graph.tensors()->Get(index);
}

// Only where the file gives it no shape does a variable come with the size that it has now.
bool reads_unranked(const schema::Operator& node, int code, const schema::Graph& graph) {
  return code == read_variable && flatbuffers::VectorLength(result_of(node, graph).shape()) == 0;
}

// Finds the tensors of a graph that LiteRT treats apart.
class Sizing {
 public:
  Sizing(const schema::Model& model, const schema::Graph& graph)
      : graph_(graph), tensors_(items(graph.tensors())), buffers_(items(model.buffers())) {
    const auto codes = items(model.codes());
    for (const schema::Operator* node : items(graph.operators()))
      add(*node, tflite_format::code_of(*codes.at(node->code_index())));
  }

  // LiteRT does not write these into the caller's buffers: those that an operator may size while it
  // runs, and those that are computed once, beforehand, from shapes and weights.
  bool needs_copy(int tensor) const {
    constexpr int text = 5;  // LiteRT copies an output of this type itself.
    return (fixed_.contains(tensor) || dynamic_.contains(tensor)) &&
           tensors_.at(tensor)->type() != text;
  }
  bool depends_on_data(int tensor) const { return by_data_.contains(tensor); }

 private:
  void add(const schema::Operator& node, int code) {
    constexpr int shape = 77;
    constexpr int rank = 110;
    // These codes are UNIQUE, WHERE, IF, WHILE and the two NON_MAX_SUPPRESSIONs.
    static const std::set<int> always{103, 109, 118, 119, 120, 121};
    // These take sizes or axes as operands: reshapes, pads, slices, reductions, resizes and so on.
    static const std::set<int> by_operands{22,  23,  34,  37,  38,  39,  40,  45,  48,  49,  56,
                                           60,  65,  67,  68,  69,  70,  74,  79,  81,  82,  85,
                                           89,  91,  94,  96,  97,  100, 102, 122, 125, 130, 140,
                                           146, 148, 149, 153, 154, 155, 157, 203};
    std::vector<int> operands = items(node.inputs());
    std::erase(operands, -1);
    const std::vector<int> results = items(node.outputs());
    const auto any = [&](auto holds) { return std::ranges::any_of(operands, holds); };
    const auto varies = [&](int tensor) { return !fixed_.contains(tensor) && !is_stored(tensor); };
    const auto is_computed_size = [&](int tensor) {
      return by_operands.contains(code) && !is_stored(tensor) && holds_sizes(*tensors_.at(tensor));
    };
    const bool sizes_itself = always.contains(code) || reads_unranked(node, code, graph_);
    if (sizes_itself || any([&](int tensor) {
          return by_data_.contains(tensor) || (is_computed_size(tensor) && varies(tensor));
        }))
      by_data_.insert(results.begin(), results.end());
    if (code == shape || code == rank || (!operands.empty() && !any(varies))) {
      fixed_.insert(results.begin(), results.end());
    } else if (sizes_itself || any(is_computed_size)) {
      dynamic_.insert(results.begin(), results.end());
    }
  }

  bool is_stored(int tensor) const {
    const std::size_t index = tensors_.at(tensor)->buffer();
    return index > 0 && (flatbuffers::VectorLength(buffers_.at(index)->data()) > 0 ||
                         buffers_[index]->offset() > 1);
  }

  const schema::Graph& graph_;
  std::vector<const schema::Tensor*> tensors_;
  std::vector<const schema::Buffer*> buffers_;
  std::set<int> fixed_;
  std::set<int> dynamic_;
  std::set<int> by_data_;  // Their sizes may follow from the values of an input, or of the state.
};

struct State {
  bool exists = false;
  bool may_set_sizes = false;  // It can grow, or is a number such as a position in a cache.
  std::optional<std::size_t> initialiser;  // This graph gives the variables their first values.
};

// Adds the state that the graph shows, and that of the graphs that it calls.
void find_state(const schema::Model& model, std::size_t index, std::set<std::size_t>& seen,
                State& state) {
  if (index >= flatbuffers::VectorLength(model.graphs()) || !seen.insert(index).second) return;
  const schema::Graph& graph = *model.graphs()->Get(index);
  const auto codes = items(model.codes());
  state.exists |= std::ranges::any_of(items(graph.tensors()), &schema::Tensor::is_variable);
  for (const schema::Operator* node : items(graph.operators())) {
    const int code = tflite_format::code_of(*codes.at(node->code_index()));
    constexpr int assign_variable = 144;
    state.exists |= code == assign_variable;
    if (code == read_variable)
      state.may_set_sizes |=
          reads_unranked(*node, code, graph) || holds_sizes(result_of(*node, graph));
    if (const auto* once = node->options_as_CallOnce()) state.initialiser = once->graph();
    if (const auto* loop = node->options_as_While())
      find_state(model, loop->body_graph(), seen, state);
    if (const auto* branch = node->options_as_If()) {
      find_state(model, branch->then_graph(), seen, state);
      find_state(model, branch->else_graph(), seen, state);
    }
  }
}

// Finds the bytes that mark what the C API refuses in a file. With zeros there, it sees none.
std::vector<const std::uint8_t*> refused_marks(const schema::Model& model) {
  std::vector<const std::uint8_t*> marks;
  const auto add_length = [&](const auto* list) {
    for (std::size_t i = 0; flatbuffers::VectorLength(list) > 0 && i < sizeof(list->size()); ++i)
      marks.push_back(reinterpret_cast<const std::uint8_t*>(list) + i);
  };
  for (const schema::Graph* graph : items(model.graphs())) {
    for (const schema::Tensor* tensor : items(graph->tensors())) {
      add_length(tensor->variants());
      if (!tensor->is_variable()) continue;
      marks.push_back(reinterpret_cast<const flatbuffers::Table*>(tensor)->GetAddressOf(
          schema::Tensor::VT_IS_VARIABLE));
    }
    for (const schema::Operator* node : items(graph->operators())) {
      add_length(node->intermediates());
      add_length(node->mutating_inputs());
    }
  }
  return marks;
}

}  // namespace

ModelHandle::ModelHandle(const Api& api, Handle environment, const RequestedSettings& settings) {
  const MappedFile file(settings.model_path);
  const auto* stored = reinterpret_cast<const std::uint8_t*>(file.bytes().data());
  if (!tflite_format::is_whole(file.bytes())) throw Failure("it is damaged");
  const schema::Model& original = *schema::GetModel(stored);
  signature_ = tflite_format::position_of_signature(original, settings.signature);
  main_graph_ = tflite_format::graph_of_signature(original, signature_);
  const schema::Graph& graph = *items(original.graphs()).at(main_graph_);
  const Sizing sizing(original, graph);
  std::vector<int> outputs;
  for (const int output : items(graph.outputs())) {
    const std::string name = flatbuffers::GetString(items(graph.tensors()).at(output)->name());
    if (sizing.needs_copy(output) || sizing.depends_on_data(output)) late_outputs_.push_back(name);
    if (!sizing.needs_copy(output)) continue;
    outputs.push_back(output);
    copied_outputs_.push_back(name);
  }
  State state;
  std::set<std::size_t> seen;
  find_state(original, main_graph_, seen, state);
  has_state_ = state.exists;
  if (!state.exists || !state.may_set_sizes) state.initialiser.reset();
  if (outputs.empty() && !state.initialiser && refused_marks(original).empty()) {
    model_ = api.own("Model", api.create_model.get(environment, settings.model_path.c_str()));
    return;
  }
  bytes_.assign(stored, stored + file.bytes().size());
  if (!outputs.empty()) bytes_ = with_copies(std::move(bytes_), main_graph_, outputs);
  if (state.initialiser) {
    bytes_ = with_signature(bytes_, *state.initialiser);
    resetting_signature_ = schema::GetModel(bytes_.data())->signatures()->size() - 1;
  }
  // The interpreter is built later, from the same bytes, and needs them as they were.
  std::map<std::size_t, std::uint8_t> hidden;
  for (const std::uint8_t* mark : refused_marks(*schema::GetModel(bytes_.data())))
    hidden.emplace(mark - bytes_.data(), *mark);
  for (const auto& [place, value] : hidden) bytes_[place] = 0;
  model_ =
      api.own("Model", api.create_model_from_bytes.get(environment, bytes_.data(), bytes_.size()));
  for (const auto& [place, value] : hidden) bytes_[place] = value;
}

}  // namespace infermeter::litert
