#include <map>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "model/formats.hpp"
#include "model/tflite/network.hpp"

namespace infermeter::tflite_format {
namespace {

using View = const NodeView&;

// The port has the shape that the analysis found.
Port port_of(const Value& value) {
  Port port = value.declared;
  if (value.shape) return port.set_shape(*value.shape), port;
  for (Dimension& dimension : port.dimensions.value()) dimension.size.reset();
  return port;
}

class Walk {
 public:
  explicit Walk(const Network& network) : network_(network) {}

  Graph of_main(const std::vector<Port>& inputs, const std::map<std::string, Tensor>& given) {
    Subgraph main = network_.graphs[network_.main];
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      Value& value = main.values[main.inputs[i]];
      value.shape = inputs[i].shape();
      if (const auto found = given.find(inputs[i].name); found != given.end())
        value.integers = integers_in(found->second.spec.dtype, found->second.bytes.view());
    }
    graph_.operators = visit(main, 0);
    for (const int index : main.outputs) graph_.outputs.push_back(port_of(main.values[index]));
    graph_.precision = overall_precision(precisions_, inputs, graph_.outputs);
    return std::move(graph_);
  }

 private:
  std::vector<Operator> visit(Subgraph& subgraph, int depth) {
    std::vector<Operator> operators;
    for (const Node& node : subgraph.nodes) {
      const NodeView view{node, subgraph.values};
      infer_shapes(view);
      trace_stored(view);
      Operator visited{.name = view.name(),
                       .op = node.op,
                       .macs = count_macs(view),
                       .parameters = claim_parameters(view, claimed_),
                       .axes = working_axes(view),
                       .window = window_of(view)};
      for (const int index : node.inputs) {
        visited.inputs.push_back(index < 0 ? "" : subgraph.values[index].declared.name);
        visited.input_extents.push_back(index < 0 ? std::nullopt
                                                  : port_of(subgraph.values[index]).extent());
      }
      if (node.decomposition) decompose(visited, view, depth);
      for (const int index : node.outputs)
        visited.outputs.push_back(port_of(subgraph.values[index]));
      if (node.op == "QUANTIZE") visited.conversion = Operator::Conversion::quantises;
      if (node.op == "DEQUANTIZE") visited.conversion = Operator::Conversion::dequantises;
      if (const auto* branch = node.options.AsIf())
        add_bodies(visited, view, {branch->then_graph, branch->else_graph}, depth);
      if (const auto* loop = node.options.AsWhile())
        add_bodies(visited, view, {loop->condition_graph, loop->body_graph}, depth);
      note(view);
      operators.push_back(std::move(visited));
    }
    return operators;
  }

  // A composite operator costs what its graph does, at its own operands.
  void decompose(Operator& caller, View view, int depth) {
    Subgraph body = graph_at(view.node.decomposition.value(), caller, depth);
    pass_stored(body, view, 0);
    for (std::size_t slot = 0; slot < body.inputs.size() && view.has_input(slot); ++slot) {
      body.values[body.inputs[slot]].shape = view.input(slot).shape;
      body.values[body.inputs[slot]].integers = view.input(slot).integers;
    }
    const Graph inside{.operators = visit(body, depth + 1)};
    caller.macs = inside.macs();
    caller.parameters = inside.parameters();
    caller.body = inside.operators;
    for (std::size_t slot = 0; slot < std::min(body.outputs.size(), view.node.outputs.size());
         ++slot) {
      view.output(slot).shape = body.values[body.outputs[slot]].shape;
    }
  }

  // A called graph may get its weights as operands, from `first` on.
  static void pass_stored(Subgraph& body, View view, std::size_t first) {
    for (std::size_t slot = 0; slot < body.inputs.size(); ++slot) {
      if (view.has_input(first + slot))
        body.values[body.inputs[slot]].stored = view.input(first + slot).stored;
    }
  }

  const Subgraph& graph_at(int index, const Operator& caller, int depth) {
    constexpr int deepest = 64;
    if (index < 0 || index >= std::ssize(network_.graphs) || depth > deepest) {
      throw BadInput("the model is damaged: {} '{}' refers to a graph that it lacks", caller.op,
                     caller.name);
    }
    const Subgraph& graph = network_.graphs[index];
    parts_ += std::ssize(graph.nodes) + std::ssize(graph.values);
    if (parts_ > most_tflite_parts)
      throw BadInput("it expands past the limit of {} operators and tensors", most_tflite_parts);
    return graph;
  }

  void note(View view) {
    const std::string& op = view.node.op;
    add_uses(view, graph_.uses);
    if (const auto precision = product_precision(view)) precisions_.insert(*precision);
    if (op == "CONV_2D" && !graph_.layer_batch && view.has_input(0) && view.input(0).shape &&
        !view.shape(0).empty()) {
      graph_.layer_batch = view.shape(0)[0];
    }
    if (has({"IF", "WHILE", "WHERE", "UNIQUE", "TFLite_Detection_PostProcess"}, op) ||
        op.starts_with("NON_MAX")) {
      graph_.data_dependent_operators.push_back(view.describe());
    }
    if (op.starts_with("RANDOM_") || op == "MULTINOMIAL") graph_.random_operator = view.describe();
  }

  // Which branch is taken, and how many trips a loop makes, is not followed.
  void add_bodies(Operator& caller, View view, const std::vector<int>& bodies, int depth) {
    for (const int index : bodies) {
      const auto [known, is_new] = has_products_.try_emplace(index, true);
      if (is_new) known->second = count_body(caller, view, index, depth);
      if (known->second) {
        caller.macs = Count::unknown(
            fmt::format("the work of {} '{}' depends on the data", caller.op, caller.name));
      }
    }
  }

  // Adds its parameters to the caller's, and tells whether it has any MACs.
  bool count_body(Operator& caller, View view, int index, int depth) {
    Subgraph body = graph_at(index, caller, depth);
    // A loop's other operands are its first state.
    if (view.node.op == "IF") pass_stored(body, view, 1);
    for (std::size_t slot = 0;
         view.node.op == "WHILE" && slot < std::min(body.inputs.size(), body.outputs.size());
         ++slot) {
      if (body.inputs[slot] == body.outputs[slot] && view.has_input(slot))
        body.values[body.inputs[slot]].stored = view.input(slot).stored;
    }
    for (const int input : body.inputs)
      body.values[input].shape = body.values[input].declared.shape();
    const Graph inside{.operators = visit(body, depth + 1)};
    caller.parameters += inside.parameters();
    caller.body.insert(caller.body.end(), inside.operators.begin(), inside.operators.end());
    return inside.macs().value != 0;
  }

  const Network& network_;
  std::map<int, bool> has_products_;  // It has each branch and loop body that was visited.
  std::set<std::size_t> claimed_;
  std::int64_t parts_ = 0;
  std::set<std::string> precisions_;
  Graph graph_;
};

class TfliteModel final : public Model {
 public:
  explicit TfliteModel(Network network) : network_(std::move(network)) {
    const Subgraph& main = network_.graphs[network_.main];
    for (const int index : main.inputs) inputs_.push_back(main.values[index].declared);
  }

  bool resizable() const override { return true; }
  Graph analyse(const std::vector<Port>& inputs,
                const std::map<std::string, Tensor>& values) const override {
    return Walk(network_).of_main(inputs, values);
  }

 private:
  Network network_;
};

}  // namespace

ModelFile read(const ModelBytes& bytes) {
  Network network = parse_network(bytes.graph, bytes.signature);
  const std::vector<std::string>& names = network.signatures;
  ModelFile file{.subnormal_weights = network.subnormal_weights, .signatures = names};
  if (!names.empty()) file.signature = bytes.signature.value_or(names.front());
  if (names.size() > 1 && !bytes.signature) {
    warn(file.warnings, "several_signatures",
         "The file has the signatures {}, and the first is "
         "measured. Choose with --signature NAME.",
         join(names));
  }
  file.model = std::make_shared<TfliteModel>(std::move(network));
  return file;
}

}  // namespace infermeter::tflite_format
