#pragma once

#include "passes/profile/host/claims.hpp"

namespace infermeter {

// For the kernels that no name has tied to a node. `cpu_nodes` are as in Placement.
void claim_by_order(Claims& claims, const std::vector<std::string>& cpu_nodes);

}  // namespace infermeter
