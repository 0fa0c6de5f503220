#pragma once

#include "passes/profile/host/claims.hpp"

namespace infermeter {

// For the kernels whose clue is a name or a position.
void claim_by_names(Claims& claims, const ExecutedGraph& graph);

}  // namespace infermeter
