#include "model/tflite/reader.hpp"

#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "model/tflite/network.hpp"

namespace infermeter::tflite_format {
namespace {

using View = const NodeView&;

bool is_one_of(const std::string& op, std::initializer_list<std::string_view> ops) {
  return std::ranges::find(ops, op) != ops.end();
}

// At the analysis' shapes.
Port port_of(const Value& value) {
  Port port = value.declared;
  if (value.shape) return port.set_shape(*value.shape), port;
  for (Dimension& dimension : port.dimensions.value()) dimension.size.reset();
  return port;
}

void add_uses(View view, std::vector<Use>& uses) {
  const std::string& op = view.node.op;
  const auto use = [&](std::size_t slot, Use::Role role, std::int64_t high = 0) {
    if (!view.has_input(slot) || view.node.outputs.empty()) return;
    uses.push_back({view.input(slot).declared.name, role, 0, high, {view.name()}, view.describe()});
  };
  const auto index = [&](std::size_t slot, std::size_t table, std::int64_t axis) {
    if (!view.has_input(table)) return;
    const Shape& sizes = view.input(table).stored_shape;
    if (axis < 0) axis += std::ssize(sizes);
    if (axis >= 0 && axis < std::ssize(sizes)) use(slot, Use::Role::index, sizes[axis] - 1);
  };
  const auto* gather = view.node.options.AsGather();
  if (op == "GATHER") index(1, 0, gather == nullptr ? 0 : gather->axis);
  if (op == "GATHER_ND") index(1, 0, 0);
  if (op == "EMBEDDING_LOOKUP") index(0, 1, 0);
  if (op == "ONE_HOT" && view.has_input(1) && view.input(1).integers && !view.integers(1).empty()) {
    use(0, Use::Role::index, view.integers(1)[0] - 1);
  }
  if (is_one_of(op, {"DIV", "FLOOR_DIV", "FLOOR_MOD"})) use(1, Use::Role::divisor);
  if (is_one_of(op, {"RESHAPE", "TILE", "RANGE", "BROADCAST_TO"})) use(1, Use::Role::extent);
  if (is_one_of(op, {"CAST", "EXPAND_DIMS", "GATHER", "PAD", "RESHAPE", "SLICE", "SQUEEZE",
                     "STRIDED_SLICE", "TILE", "TRANSPOSE"})) {
    use(0, Use::Role::passes);
  }
  const bool joins = is_one_of(op, {"CONCATENATION", "PACK"});
  const bool computes =
      is_one_of(op, {"ADD", "SUB", "MUL", "SELECT", "SELECT_V2", "MINIMUM", "MAXIMUM"});
  for (std::size_t slot = 0; (joins || computes) && slot < view.node.inputs.size(); ++slot) {
    use(slot, joins ? Use::Role::passes : Use::Role::transforms);
  }
}

class Walk {
 public:
  explicit Walk(const Network& network) : network_(network), visited_{network.main} {}

  Graph of_main(const std::vector<Port>& inputs) {
    Subgraph main = network_.graphs[network_.main];
    for (std::size_t i = 0; i < inputs.size(); ++i)
      main.values[main.inputs[i]].shape = inputs[i].shape();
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
      trace_constants(view);
      Operator visited{.name = view.name(),
                       .op = node.op,
                       .macs = count_macs(view),
                       .parameters = claim_parameters(view)};
      for (const int index : node.inputs) {
        visited.inputs.push_back(index < 0 ? "" : subgraph.values[index].declared.name);
        visited.input_extents.push_back(index < 0 ? std::nullopt
                                                  : port_of(subgraph.values[index]).extent());
      }
      for (const int index : node.outputs)
        visited.outputs.push_back(port_of(subgraph.values[index]));
      if (node.op == "QUANTIZE") visited.conversion = Operator::Conversion::quantises;
      if (node.op == "DEQUANTIZE") visited.conversion = Operator::Conversion::dequantises;
      if (const auto* branch = node.options.AsIf())
        add_bodies(visited, {branch->then_graph, branch->else_graph}, depth);
      if (const auto* loop = node.options.AsWhile())
        add_bodies(visited, {loop->condition_graph, loop->body_graph}, depth);
      note(view);
      operators.push_back(std::move(visited));
    }
    return operators;
  }

  static void trace_constants(View view) {
    const bool expands =
        is_one_of(view.node.op, {"DEQUANTIZE", "DENSIFY", "CAST", "RESHAPE", "TRANSPOSE"});
    if (!expands || !view.has_input(0) || !view.input(0).constant || view.node.outputs.empty())
      return;
    view.output().constant = true;
    view.output().stored_as =
        view.input(0).stored_as < 0 ? view.node.inputs[0] : view.input(0).stored_as;
  }

  void note(View view) {
    const std::string& op = view.node.op;
    add_uses(view, graph_.uses);
    if (const auto precision = product_precision(view)) precisions_.insert(*precision);
    if (op == "CONV_2D" && !graph_.layer_batch && view.has_input(0) && view.input(0).shape &&
        !view.shape(0).empty()) {
      graph_.layer_batch = view.shape(0)[0];
    }
    if (is_one_of(op, {"IF", "WHILE", "WHERE", "UNIQUE", "TFLite_Detection_PostProcess"}) ||
        op.starts_with("NON_MAX")) {
      graph_.data_dependent_operators.push_back(view.describe());
    }
    if (op.starts_with("RANDOM_") || op == "MULTINOMIAL") graph_.random_operator = view.describe();
  }

  // Which branch is taken, and how many trips a loop makes, is not followed.
  void add_bodies(Operator& caller, const std::vector<int>& bodies, int depth) {
    constexpr int deepest = 64;
    for (const int index : bodies) {
      if (index < 0 || index >= std::ssize(network_.graphs) || depth > deepest) {
        throw BadInput("the model is damaged: {} '{}' refers to a graph that it lacks", caller.op,
                       caller.name);
      }
      if (!visited_.insert(index).second) continue;
      Subgraph body = network_.graphs[index];
      for (const int input : body.inputs)
        body.values[input].shape = body.values[input].declared.shape();
      const Graph inside{.operators = visit(body, depth + 1)};
      caller.parameters += inside.parameters();
      if (inside.macs().value != 0) {
        caller.macs = Count::unknown(
            fmt::format("the work of {} '{}' depends on the data", caller.op, caller.name));
      }
    }
  }

  const Network& network_;
  std::set<std::size_t> visited_;
  std::set<std::string> precisions_;
  Graph graph_;
};

class TfliteModel final : public Model {
 public:
  explicit TfliteModel(Network network) : network_(std::move(network)) {
    const Subgraph& main = network_.graphs[network_.main];
    for (const int index : main.inputs) inputs_.push_back(main.values[index].declared);
  }

  const std::vector<Port>& inputs() const override { return inputs_; }
  bool resizable() const override { return true; }
  Graph analyse(const std::vector<Port>& inputs,
                const std::map<std::string, Tensor>& /*values*/) const override {
    return Walk(network_).of_main(inputs);
  }

 private:
  Network network_;
  std::vector<Port> inputs_;
};

}  // namespace

ModelFile read(std::string_view bytes) {
  Network network = parse_network(bytes);
  ModelFile file{.format = "tflite", .subnormal_weights = network.subnormal_weights};
  if (network.signatures.size() > 1) {
    file.warnings.push_back(
        {"several_signatures", fmt::format("The file has the signatures {}, and only the first is "
                                           "measured. Export another alone to measure it.",
                                           join(network.signatures))});
  }
  file.model = std::make_shared<TfliteModel>(std::move(network));
  return file;
}

}  // namespace infermeter::tflite_format
