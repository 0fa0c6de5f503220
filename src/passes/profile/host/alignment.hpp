#pragma once

#include <vector>

#include "passes/profile/host/counterparts.hpp"
#include "record/layers.hpp"

namespace infermeter::profile_pass {

// These layers of two profiles compute the same nodes, although they may fuse them differently.
struct AlignedLayers {
  std::vector<std::size_t> rival;
  std::vector<std::size_t> baseline;
};

// Each layer is in exactly one group, and the groups are as small as can be.
std::vector<AlignedLayers> align_layers(const std::vector<Layer>& rival,
                                        const std::vector<Layer>& baseline,
                                        const Counterparts& counterparts);

}  // namespace infermeter::profile_pass
