#pragma once

#include "passes/profile/host/rows.hpp"
#include "record/layer_diff.hpp"

namespace infermeter::profile_pass {

// One side of a comparison.
struct Profiled {
  Record record;
  const Graph* graph = nullptr;
  std::vector<TimedLayer> rows;
};

// Divides the difference between two latencies among the layers. The rival's record must have its
// ratio to the baseline, and both profiles as many launches.
LayerDiff difference_of(const Profiled& rival, const Profiled& baseline);

}  // namespace infermeter::profile_pass
