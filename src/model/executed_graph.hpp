#pragma once

#include "base/machine/kernel_profile.hpp"

namespace infermeter {

// A node of the graph that a runtime made of a model.
struct ExecutedNode {
  std::string name;  // It may be empty.
  std::string op;
  std::vector<std::string> inputs;  // Without the stored ones.
  std::vector<std::string> outputs;
  std::vector<std::string> origins;  // Names of what it was made from, not all of them the model's.
  std::vector<std::int64_t> operand_sizes;  // As in Kernel.
};

// None without a graph. Throws Failure.
std::vector<ExecutedNode> nodes_of(const ExecutedGraph& graph);

}  // namespace infermeter
