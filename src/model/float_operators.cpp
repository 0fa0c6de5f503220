#include "model/float_operators.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"

namespace infermeter {

std::map<std::string, int> float_operators(const Graph& graph) {
  using enum Operator::Conversion;
  const auto only_clips = [](const Operator& node) {
    return has({"relu", "clip", "clamp"}, lower_case(node.op));
  };
  std::set<std::string> dequantised;
  std::set<std::string> quantised_next;
  for (const Operator& node : graph.operators) {
    if (node.outputs.empty() || (node.conversion != dequantises && node.conversion != rounds))
      continue;
    dequantised.insert(node.outputs[0].name);
  }
  // A clip before the quantisation is folded into it.
  for (auto node = graph.operators.end(); node != graph.operators.begin();) {
    --node;
    if (node->inputs.empty() || node->outputs.empty()) continue;
    if (node->conversion == quantises || node->conversion == rounds ||
        (only_clips(*node) && quantised_next.contains(node->outputs[0].name))) {
      quantised_next.insert(node->inputs[0]);
    }
  }
  std::map<std::string, int> counts;
  for (const Operator& node : graph.operators) {
    if (node.conversion != none || node.inputs.empty() || node.outputs.empty()) continue;
    const Port& result = node.outputs[0];
    if (node.in_integers ||
        (dequantised.contains(node.inputs[0]) && quantised_next.contains(result.name))) {
      dequantised.insert(result.name);
    } else if (element_kind(result.dtype) == ElementKind::floating) {
      ++counts[node.op];
    }
  }
  return counts;
}

}  // namespace infermeter
