#pragma once

#include "passes/profile/host/rows.hpp"

namespace infermeter::profile_pass {

// A roof is the best rate that was seen, in its plain model or in a layer.
void raise_roofs(Roofs& roofs, const std::vector<TimedLayer>& rows, std::int64_t batch);

// Sets what bounds each layer, and how near it comes to its roof.
void place_under_roofs(std::vector<TimedLayer>& rows, const Roofs& roofs, double bytes_in_memory,
                       std::int64_t batch);

}  // namespace infermeter::profile_pass
