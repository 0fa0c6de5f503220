#pragma once

#include <vector>

#include "measure/observations.hpp"
#include "passes/latency/launches.hpp"

namespace infermeter {

// The pass before any timing, in workers of its own: it compiles on the device, finds where the
// model runs, and compares its outputs. One Observations for each subject, to go on from.
std::vector<Observations> preflight(const Job& job, const Testbed& testbed);

}  // namespace infermeter
