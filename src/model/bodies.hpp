#pragma once

#include "base/machine/kernel_profile.hpp"
#include "model/executed_graph.hpp"
#include "model/flow.hpp"

// The graphs inside a branch or a loop.
namespace infermeter {

// A runtime may replace an If by its branch, whose kernels then lie among the others. This does the
// same to each If that has no kernel.
Graph without_dissolved_branches(Graph graph, const std::vector<Kernel>& kernels);

// Returns the flow of a node's bodies, one after the other.
Flow flow_inside(const Flow& outer, std::size_t node);

// Returns the part of the runtime's graph that these kernels of the caller's bodies ran.
std::vector<ExecutedNode> executed_inside(const ExecutedNode* caller,
                                          const std::vector<Kernel>& kernels);

}  // namespace infermeter
