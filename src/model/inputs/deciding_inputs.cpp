#include "model/inputs/deciding_inputs.hpp"

#include <unordered_map>

#include "base/text.hpp"
#include "model/flow.hpp"

namespace infermeter {
namespace {

// This maps each tensor to those that its values are computed from.
using ValueSources = std::unordered_map<std::string, std::vector<std::string>>;

void add_value_sources(const std::vector<Operator>& operators, ValueSources& sources) {
  for (const Operator& node : operators) {
    add_value_sources(node.body, sources);
    if (has({"shape", "shapeof", "size", "rank"}, plain_op(node.op))) continue;
    for (const Port& output : node.outputs) {
      std::vector<std::string>& own = sources[output.name];
      own.insert(own.end(), node.inputs.begin(), node.inputs.end());
      own.insert(own.end(), node.captures.begin(), node.captures.end());
    }
  }
}

std::set<std::string> inputs_behind(std::vector<std::string> tensors, const ValueSources& sources,
                                    const std::vector<Port>& inputs) {
  std::set<std::string> seen{""};
  while (!tensors.empty()) {
    const std::string tensor = std::move(tensors.back());
    tensors.pop_back();
    const auto found = sources.find(tensor);
    if (seen.insert(tensor).second && found != sources.end())
      tensors.insert(tensors.end(), found->second.begin(), found->second.end());
  }
  std::set<std::string> names;
  for (const Port& input : inputs) {
    if (seen.contains(input.name)) names.insert(input.name);
  }
  return names;
}

// A loop's body may test any of its operands, and whatever it captures.
void add_conditions(const std::vector<Operator>& operators, std::vector<std::string>& conditions) {
  for (const Operator& node : operators) {
    add_conditions(node.body, conditions);
    const std::string op = plain_op(node.op);
    const std::size_t tested = op == "if"                      ? 1
                               : op == "loop" || op == "while" ? node.inputs.size()
                                                               : 0;
    for (std::size_t slot = 0; slot < std::min(tested, node.inputs.size()); ++slot)
      conditions.push_back(node.inputs[slot]);
    if (op == "loop")
      conditions.insert(conditions.end(), node.captures.begin(), node.captures.end());
  }
}

}  // namespace

DecidingInputs deciding_inputs(const Graph& graph, const std::vector<Port>& inputs) {
  std::vector<std::string> sizes;
  for (const Use& use : graph.uses) {
    if (use.role == Use::Role::extent || use.role == Use::Role::offset) sizes.push_back(use.tensor);
  }
  if (sizes.empty() && graph.data_dependent_operators.empty()) return {};
  ValueSources sources;
  add_value_sources(graph.operators, sources);
  for (const Use& use : graph.uses) {
    if (use.role != Use::Role::passes) continue;
    for (const std::string& result : use.results) sources[result].push_back(use.tensor);
  }
  std::vector<std::string> conditions;
  if (!graph.data_dependent_operators.empty()) add_conditions(graph.operators, conditions);
  std::vector<Port> switches = inputs;
  std::erase_if(switches, [](const Port& port) {
    return element_count(port.shape().value_or(Shape{})) != 1;
  });
  std::vector<std::string> unsized;
  for (const Port& output : graph.outputs) {
    if (output.kind == "tensor" && !output.shape()) unsized.push_back(output.name);
  }
  return {inputs_behind(sizes, sources, inputs), inputs_behind(conditions, sources, switches),
          inputs_behind(unsized, sources, inputs)};
}

}  // namespace infermeter
