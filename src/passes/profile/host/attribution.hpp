#pragma once

#include "base/machine/kernel_profile.hpp"
#include "model/executed_graph.hpp"
#include "model/flow.hpp"

namespace infermeter {

// Kernels, and the nodes that they compute together.
struct Attribution {
  std::string kind;  // As in Layer.
  std::vector<std::size_t> kernels;
  std::vector<std::size_t> nodes;
  std::optional<std::size_t> first_named;  // The node by which the kernel was recognised.
};

// In the order of execution. Each kernel and each product is in exactly one, and no node in two.
std::vector<Attribution> attribute(const Flow& flow, const std::vector<Kernel>& kernels,
                                   const std::vector<ExecutedNode>& executed = {},
                                   const std::vector<std::string>& cpu_nodes = {});

}  // namespace infermeter
