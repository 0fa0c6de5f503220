#include "model/tflite/rewriting/writer.hpp"

#include <numeric>

#include "base/error.hpp"
#include "model/tflite/flat_buffer.hpp"
#include "model/tflite/rewriting/table_copy.hpp"

namespace infermeter::tflite_format {
namespace {

// These give the places, in the format's tables, of the fields that a copy changes.
namespace of_model {
enum Field { codes = 1, graphs = 2, buffers = 4 };
}
namespace of_graph {
enum Field { tensors, inputs, outputs, operators };
}
namespace of_tensor {
enum Field {
  shape,
  buffer = 2,
  name,
  quantisation,
  sparsity = 6,
  signature,
  variants = 9,
  outside
};
}
namespace of_operator {
enum Field {
  code,
  inputs,
  outputs,
  options_type,
  options,
  custom_options,
  intermediates = 8,
  trailing_options_at,
  trailing_options_size,
  options2_type,
  options2,
  debug_index
};
}

// This describes one of the format's unions of options. Unlisted options hold only numbers.
struct OptionKinds {
  std::size_t field;
  int newest;
  std::map<int, std::string_view> layouts;
  std::set<int> calling_graphs;
};
const std::array<OptionKinds, 2> option_kinds{{
    {of_operator::options,
     126,
     {{3, ".44"}, {8, ".....1"}, {17, "4"}, {30, "4"}, {111, "ss"}, {115, "4"}},
     {16, 92, 93, 103}},
    {of_operator::options2,
     23,
     {{2, "8"},
      {3, "888"},
      {4, "88881..8..8..8..4"},
      {5, "s.s.41"},
      {6, "8"},
      {7, ".888"},
      {9, "8"},
      {10, "888"},
      {12, "88884"},
      {13, "88888"},
      {16, "888.8"},
      {17, "8"},
      {21, "s.1"},
      {23, "4"}},
     {5, 6, 7, 13, 14, 15, 21, 23}},
}};

// Numbers things anew, in the order in which they are first asked for.
struct Renumbering {
  std::vector<int> originals;
  std::map<int, int> numbers;

  int operator()(int original) {
    if (original < 0) return original;
    const auto [known, is_new] = numbers.try_emplace(original, std::ssize(originals));
    if (is_new) originals.push_back(original);
    return known->second;
  }
};

bool has_callee(const Node& node, int graph) {
  if (const auto* branch = node.options.AsIf())
    return branch->then_graph == graph || branch->else_graph == graph;
  if (const auto* loop = node.options.AsWhile())
    return loop->condition_graph == graph || loop->body_graph == graph;
  if (const auto* once = node.options.AsCallOnce()) return once->graph == graph;
  return node.decomposition == graph;
}

class Writer {
 public:
  Writer(std::string_view file, const Network& network)
      : file_(file),
        network_(network),
        model_(file, schema::GetModel(file.data())),
        graphs_(model_.tables(of_model::graphs)) {
    buffers_(0);  // Buffer 0 stands for no data.
  }

  // The other graphs keep their numbers, by which options call them.
  MemoryFile write(const Part& main) {
    std::vector<Offset> graphs{add_graph(main)};
    for (std::size_t graph = 1; calls_graphs_ && graph < graphs_.size(); ++graph)
      graphs.push_back(graph == main.graph ? add_graph({})
                                           : add_graph(whole_graph(network_, graph)));
    std::vector<Offset> codes;
    const std::vector<RawTable> stored_codes = model_.tables(of_model::codes);
    for (const int code : codes_.originals)
      codes.push_back(copy_table(builder_, stored_codes.at(code), ".s"));
    std::vector<Offset> buffers;
    const std::vector<RawTable> stored_buffers = model_.tables(of_model::buffers);
    for (const int buffer : buffers_.originals)
      buffers.push_back(add_buffer(buffer == 0 ? "" : data_of(stored_buffers.at(buffer))));

    Changes changes{{{of_model::codes, list_of(codes)},
                     {of_model::graphs, list_of(graphs)},
                     {of_model::buffers, list_of(buffers)}}};
    // Metadata and signatures are about the whole model.
    for (std::size_t field = of_model::buffers + 1; field < model_.fields(); ++field)
      changes.offsets[field] = {};
    builder_.Finish(copy_table(builder_, model_, "...s", changes), schema::ModelIdentifier());
    MemoryFile file;
    file.append({reinterpret_cast<const char*>(builder_.GetBufferPointer()), builder_.GetSize()});
    return file;
  }

 private:
  Offset list_of(const std::vector<Offset>& tables) {
    return builder_.CreateVector(tables).Union();
  }

  Offset renumbered(std::vector<int> tensors) {
    std::ranges::transform(tensors, tensors.begin(), std::ref(tensors_));
    return builder_.CreateVector(tensors).Union();
  }

  // Past 2 GB, data follows the flat buffer in the file.
  std::string_view trailing_data(const RawTable& table, std::size_t field) const {
    const auto at = table.number<std::uint64_t>(field);
    return at > 1 && at < file_.size() ? file_.substr(at, table.number<std::uint64_t>(field + 1))
                                       : "";
  }

  std::string_view data_of(const RawTable& buffer) const {
    return buffer.has(0) ? buffer.list(0, 1) : trailing_data(buffer, 1);
  }

  Offset add_buffer(std::string_view data) {
    return schema::CreateBuffer(builder_, data.empty() ? 0 : add_list(builder_, data, 1, 16).o)
        .Union();
  }

  Offset add_graph(const Part& part) {
    const RawTable& graph = graphs_[part.graph];
    tensors_ = {};
    Changes changes{{{of_graph::inputs, renumbered(part.inputs)}}};
    std::vector<Offset> operators;
    const std::vector<RawTable> stored_operators = graph.tables(of_graph::operators);
    for (const std::size_t node : part.nodes)
      operators.push_back(
          add_operator(stored_operators[node], network_.graphs[part.graph].nodes[node]));
    changes.offsets[of_graph::outputs] = renumbered(part.outputs);
    std::vector<Offset> tensors;
    const std::vector<RawTable> stored_tensors = graph.tables(of_graph::tensors);
    // A tensor's quantisation may bring in more tensors.
    while (tensors.size() < tensors_.originals.size()) {
      const int tensor = tensors_.originals[tensors.size()];
      if (tensor >= std::ssize(stored_tensors))
        throw BadInput("it is damaged: it refers to a tensor that it lacks");
      tensors.push_back(add_tensor(stored_tensors[tensor], part, tensor));
    }
    changes.offsets[of_graph::tensors] = list_of(tensors);
    changes.offsets[of_graph::operators] = list_of(operators);
    changes.offsets[5] = {};  // This field is an index into the metadata.
    return copy_table(builder_, graph, "....s", changes);
  }

  Offset add_operator(const RawTable& stored, const Node& node) {
    using namespace of_operator;
    Changes changes{{{inputs, renumbered(node.inputs)},
                     {outputs, renumbered(node.outputs)},
                     {trailing_options_at, {}},
                     {trailing_options_size, {}},
                     {debug_index, {}}},
                    {{code, codes_(stored.number<int>(code))}}};
    if (const std::string_view stored_list = stored.list(intermediates, 4); !stored_list.empty()) {
      std::vector<int> tensors(stored_list.size() / 4);
      stored_list.copy(reinterpret_cast<char*>(tensors.data()), stored_list.size());
      changes.offsets[intermediates] = renumbered(tensors);
    }
    if (network_.main != 0 && has_callee(node, 0))
      throw BadInput("its {} calls the file's first graph, whose place a copy needs", node.op);
    if (const std::string_view trailing = trailing_data(stored, trailing_options_at);
        !trailing.empty())
      changes.offsets[custom_options] = add_list(builder_, trailing, 1, 16);
    for (const auto& [field, newest, layouts, calling_graphs] : option_kinds) {
      if (!stored.has(field)) continue;
      const int kind = stored.number<std::uint8_t>(field - 1);
      if (kind > newest) throw BadInput("the options of its {} are too new to be copied", node.op);
      calls_graphs_ |= calling_graphs.contains(kind);
      changes.offsets[field] =
          copy_table(builder_, stored.table(field), layouts.contains(kind) ? layouts.at(kind) : "");
    }
    return copy_table(builder_, stored, ".....1.14", changes);
  }

  Offset add_tensor(const RawTable& stored, const Part& part, int tensor) {
    using namespace of_tensor;
    const std::string& own_name = network_.graphs[part.graph].values[tensor].declared.name;
    if (stored.number<std::uint32_t>(outside) != 0)
      throw BadInput("the data of its tensor '{}' is in another file", own_name);
    Changes changes{{{name, builder_.CreateString(own_name).Union()}},
                    {{buffer, buffers_(stored.number<int>(buffer))}}};
    if (part.shapes.contains(tensor)) {
      const Shape& sizes = part.shapes.at(tensor);
      changes.offsets[shape] =
          builder_.CreateVector(std::vector<int>(sizes.begin(), sizes.end())).Union();
      changes.offsets[signature] = {};
    }
    if (stored.has(quantisation))
      changes.offsets[quantisation] = add_quantisation(stored.table(quantisation));
    if (stored.has(sparsity)) changes.offsets[sparsity] = add_sparsity(stored.table(sparsity));
    std::vector<Offset> subtypes;
    for (const RawTable& each : stored.tables(variants))
      subtypes.push_back(copy_table(builder_, each, "4"));
    changes.offsets[variants] = subtypes.empty() ? Offset() : list_of(subtypes);
    return copy_table(builder_, stored, "4......4", changes);
  }

  Offset add_quantisation(const RawTable& stored) {
    constexpr std::size_t details = 5;
    Changes changes;
    if (stored.has(details)) {
      const RawTable inner = stored.table(details);
      const bool is_custom = stored.number<std::uint8_t>(details - 1) == 1;
      // The other kinds keep their scales and zero points in tensors.
      Changes tensors;
      for (std::size_t field = 0; field < 2 && !is_custom; ++field)
        tensors.numbers[field] = tensors_(inner.number<int>(field));
      changes.offsets[details] = copy_table(builder_, inner, is_custom ? "1" : "...4", tensors);
    }
    return copy_table(builder_, stored, "4448", changes);
  }

  Offset add_sparsity(const RawTable& stored) {
    constexpr std::size_t dimensions = 2;
    std::vector<Offset> copies;
    for (const RawTable& dimension : stored.tables(dimensions)) {
      Changes lists;
      for (const std::size_t field : {3, 5}) {
        if (!dimension.has(field)) continue;
        const int kind = dimension.number<std::uint8_t>(field - 1);
        lists.offsets[field] = copy_table(builder_, dimension.table(field),
                                          kind == 1   ? "4"
                                          : kind == 2 ? "2"
                                                      : "1");
      }
      copies.push_back(copy_table(builder_, dimension, "", lists));
    }
    return copy_table(builder_, stored, "44", {{{dimensions, list_of(copies)}}});
  }

  std::string_view file_;
  const Network& network_;
  RawTable model_;
  std::vector<RawTable> graphs_;
  flatbuffers::FlatBufferBuilder builder_;
  Renumbering codes_;
  Renumbering buffers_;
  Renumbering tensors_;  // It belongs to the graph that is being written.
  bool calls_graphs_ = false;
};

}  // namespace

Part whole_graph(const Network& network, std::size_t graph) {
  const Subgraph& subgraph = network.graphs[graph];
  Part part{graph, std::vector<std::size_t>(subgraph.nodes.size()), subgraph.inputs,
            subgraph.outputs};
  std::iota(part.nodes.begin(), part.nodes.end(), 0);
  return part;
}

MemoryFile write_part(std::string_view file, const Network& network, const Part& part) {
  return Writer(file, network).write(part);
}

}  // namespace infermeter::tflite_format
