#include "model/float_operators.hpp"

#include <set>

#include <fmt/core.h>

#include "base/text.hpp"

namespace infermeter {
namespace {

using enum Operator::Conversion;

// An operator with subgraphs stands for the operators in them.
void add_computing(const std::vector<Operator>& operators, std::vector<const Operator*>& all) {
  for (const Operator& node : operators) {
    add_computing(node.body, all);
    if (node.body.empty() && !node.inputs.empty() && !node.outputs.empty()) all.push_back(&node);
  }
}

// A clip before the quantisation is folded into it.
std::set<std::string> tensors_quantised_next(const std::vector<const Operator*>& operators) {
  std::set<std::string> tensors;
  for (auto at = operators.size(); at-- > 0;) {
    const Operator& node = *operators[at];
    const bool only_clips = has({"relu", "clip", "clamp"}, lower_case(node.op));
    if (node.conversion == quantises || node.conversion == rounds ||
        (only_clips && tensors.contains(node.outputs[0].name))) {
      tensors.insert(node.inputs[0]);
    }
  }
  return tensors;
}

bool hides_its_type(const Operator& node) {
  const Port& result = node.outputs[0];
  const bool has_subgraphs = has({"if", "while", "loop", "tensoriterator"}, lower_case(node.op));
  // A handle to a variable has no element type, and computes nothing.
  return has_subgraphs ||
         (result.kind == "tensor" && result.dtype == DType::unknown && !result.shape());
}

}  // namespace

FloatOperators float_operators(const Graph& graph) {
  std::vector<const Operator*> operators;
  add_computing(graph.operators, operators);
  const std::set<std::string> quantised_next = tensors_quantised_next(operators);
  std::set<std::string> dequantised;
  std::map<std::string, int> counts;
  for (const Operator* node : operators) {
    const Port& result = node->outputs[0];
    if (node->conversion == quantises) continue;
    if (hides_its_type(*node)) {
      return {.why_unknown = fmt::format("the file does not show what {} '{}' computes in",
                                         node->op, node->name)};
    }
    if (node->conversion != none || node->in_integers ||
        (dequantised.contains(node->inputs[0]) && quantised_next.contains(result.name))) {
      dequantised.insert(result.name);
    } else if (element_kind(result.dtype) == ElementKind::floating) {
      ++counts[node->op];
    }
  }
  return {counts};
}

}  // namespace infermeter
