#include "predict/network.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "model/bodies.hpp"
#include "model/onnx_terms.hpp"
#include "predict/node_features.hpp"
#include "prepare/inputs/input_plans.hpp"
#include "prepare/inputs/input_shapes.hpp"
#include "prepare/resolved_model.hpp"

namespace infermeter::predict {
namespace {

// An operator without a rule may be cheap, and is only named. A product without a size is not.
void require_known_work(const Graph& graph) {
  for (const Operator& node : graph.operators) {
    if (!node.macs.value && (names_a_product(node.op) || !node.body.empty()))
      throw BadInput("its work is unknown, so it cannot be predicted: {}", node.macs.why_unknown);
  }
}

// A branch that the data do not take may have such a convolution, and the model still runs.
void require_fitting_weights(const Network& network) {
  for (const Node& node : network.nodes) {
    if (node.kind.name == misfit_convolution && network.data_dependent_operators.empty())
      throw BadInput("the weights of Conv '{}' do not fit its input: check the order of the shape",
                     node.name);
  }
}

}  // namespace

// Only the products of a quantised model are known to compute on integers.
std::optional<std::string> Network::at_other_precision(const Node& node) const {
  const bool is_all_narrowed = has({"fp16", "bf16", "fp64"}, precision);
  if (precision == "fp32" || (node.kind.group == Kind::Group::other && !is_all_narrowed))
    return std::nullopt;
  return fmt::format("{} in {}", node.kind.name, precision);
}

Network network_of(const ModelSource& source, const Point& point, bool keeps_sizes_open) {
  ResolvedModel resolved = resolve(*source.model, point, any_memory);
  require_runnable(resolved.inputs);
  resolved.require_work();
  // A file's branches are those that `run` would take. A built-in network has none.
  Subject subject{.point = point};
  if (!source.blueprint) plan_inputs(subject, resolved, *source.model);
  require_known_work(resolved.graph);
  Network network{.inputs = transformed(resolved.inputs, &Port::spec),
                  .batch = resolved.batch,
                  .precision = resolved.graph.precision,
                  .data_dependent_operators = resolved.graph.data_dependent_operators,
                  .guesses = subject.guesses};
  const bool has_open_sizes =
      std::ranges::any_of(resolved.declared, [](const Port& port) { return !port.shape(); });
  restate_as_onnx(source.identity.format, resolved.graph, resolved.inputs);
  const Flow flow(without_dissolved_branches(std::move(resolved.graph), {}), resolved.inputs);
  network.nodes =
      nodes_of(flow, resolved.inputs,
               {.batch = network.batch,
                .sizes_are_open = keeps_sizes_open && has_open_sizes,
                .weights_are_inputs = weights_listed_as_inputs(*source.model, point) > 0});
  for (const Node& node : network.nodes)
    network.macs += node.kind.group == Kind::Group::other ? 0 : node.terms[work];
  require_fitting_weights(network);
  return network;
}

}  // namespace infermeter::predict
