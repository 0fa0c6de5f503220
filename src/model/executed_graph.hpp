#pragma once

#include "base/machine/kernel_profile.hpp"

namespace infermeter {

// This is a node of the graph that a runtime made of a model.
struct ExecutedNode {
  std::string name;  // It may be empty.
  std::string op;
  std::vector<std::string> inputs;  // Stored tensors are left out.
  std::vector<std::string> outputs;
  std::vector<std::string> origins;         // It was made from these nodes, not all the model's.
  std::vector<std::int64_t> operand_sizes;  // They are counted as in Kernel.
  std::vector<std::vector<ExecutedNode>> bodies;
};

// Returns no nodes if the profile has no graph. Throws Failure.
std::vector<ExecutedNode> nodes_of(const ExecutedGraph& graph);

}  // namespace infermeter
