#include "model/bodies.hpp"

#include <algorithm>

#include "base/lists.hpp"

namespace infermeter {
namespace {

// What no later operator reads is what the graph gives.
std::vector<Port> results_of(const std::vector<Operator>& operators) {
  std::set<std::string> read;
  std::vector<Port> results;
  for (auto at = operators.size(); at-- > 0;) {
    const Operator& node = operators[at];
    std::ranges::copy_if(node.outputs, std::back_inserter(results),
                         [&](const Port& output) { return !read.contains(output.name); });
    read.insert(node.inputs.begin(), node.inputs.end());
    read.insert(node.captures.begin(), node.captures.end());
  }
  return results;
}

// A kernel of a node without a name could be any If's.
bool has_kernel(const Operator& branch, const std::vector<Operator>& all,
                const std::vector<Kernel>& kernels) {
  return std::ranges::any_of(kernels, [&](const Kernel& kernel) {
    if (kernel.clue == Kernel::Clue::position || kernel.clue == Kernel::Clue::block) return true;
    return plain_op(kernel.op) == "if" &&
           (kernel.name == branch.name ||
            std::ranges::count(all, kernel.name, &Operator::name) == 0);
  });
}

}  // namespace

Graph without_dissolved_branches(Graph graph, const std::vector<Kernel>& kernels) {
  std::vector<Operator>& all = graph.operators;
  for (std::size_t at = 0; at < all.size();) {
    if (all[at].op != "If" || all[at].body.empty() || has_kernel(all[at], all, kernels)) {
      ++at;
      continue;
    }
    const std::vector<Operator> body = std::move(all[at].body);
    all[at] = {all[at].name, "Identity", transformed(results_of(body), &Port::name),
               all[at].outputs};
    all.insert(all.begin() + static_cast<std::ptrdiff_t>(at), body.begin(), body.end());
  }
  return graph;
}

// A body's own inputs are not listed. An operator's first operand is taken for one, unless the
// graph around it knows that tensor.
Flow flow_inside(const Flow& outer, std::size_t node) {
  const std::vector<Operator>& body = outer[node].body;
  std::vector<Port> inputs;
  std::set<std::string> known;
  for (const Flow::Source& source : outer.sources(node)) {
    known.insert(source.tensor);
    if (source.is_data) inputs.push_back({source.tensor});
  }
  for (const Operator& inner : body) {
    if (!inner.inputs.empty() && known.insert(inner.inputs[0]).second)
      inputs.push_back({inner.inputs[0]});
    for (const Port& output : inner.outputs) known.insert(output.name);
  }
  return {{.outputs = results_of(body), .operators = body}, inputs};
}

// A node without a name is found by its turn, which holds only within the body that ran.
std::vector<ExecutedNode> executed_inside(const ExecutedNode* caller,
                                          const std::vector<Kernel>& kernels) {
  if (caller == nullptr) return {};
  const auto has_those_types = [&](const std::vector<ExecutedNode>& body) {
    return std::ranges::is_permutation(body, kernels, {}, &ExecutedNode::op, &Kernel::op);
  };
  if (std::ranges::count_if(caller->bodies, has_those_types) == 1)
    return *std::ranges::find_if(caller->bodies, has_those_types);
  std::vector<ExecutedNode> named;
  for (const std::vector<ExecutedNode>& body : caller->bodies) {
    std::ranges::copy_if(body, std::back_inserter(named),
                         [](const ExecutedNode& inner) { return !inner.name.empty(); });
  }
  return named;
}

}  // namespace infermeter
