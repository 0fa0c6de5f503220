#pragma once

#include <algorithm>

#include "base/machine/kernel_profile.hpp"
#include "model/executed_graph.hpp"
#include "model/flow.hpp"
#include "prepare/layer_description.hpp"

namespace infermeter {

// Which kernel computes each of a model's nodes, as far as that is known yet.
struct Claims {
  struct OfKernel {
    std::vector<std::size_t> nodes;
    std::optional<std::size_t>
        part_of;                 // Another kernel, which computes the rest of the same node.
    bool has_known_end = false;  // No node after those that it has is fused into it.
  };

  const Flow& flow;
  std::vector<Kernel> kernels;
  std::vector<std::optional<std::size_t>> owners = decltype(owners)(flow.size());
  std::vector<OfKernel> of = decltype(of)(kernels.size());

  // False if the node has an owner already.
  bool claim(std::size_t kernel, std::size_t node) {
    if (owners[node]) return false;
    owners[node] = kernel;
    of[kernel].nodes.push_back(node);
    return true;
  }

  bool has_product(std::size_t kernel) const {
    return std::ranges::any_of(of[kernel].nodes,
                               [&](std::size_t node) { return flow.is_product(node); });
  }
};

// For the kernels whose clue is a name or a position.
void claim_by_names(Claims& claims, const std::vector<ExecutedNode>& executed);

// Returns each kernel's node of the runtime's graph, or null.
std::vector<const ExecutedNode*> pair_with(const std::vector<Kernel>& kernels,
                                           const std::vector<ExecutedNode>& executed);

// For the kernels that no name has tied to a node. `cpu_nodes` are as in Placement.
void claim_by_order(Claims& claims, const std::vector<std::string>& cpu_nodes);

}  // namespace infermeter
