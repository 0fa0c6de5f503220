#pragma once

#include <optional>
#include <vector>

#include "model/flow.hpp"
#include "passes/profile/profile.hpp"
#include "prepare/resolved_model.hpp"

namespace infermeter::profile_pass {

// A layer, with what a comparison and a roofline need beyond its record.
struct TimedLayer {
  Layer layer;
  std::vector<double> shares;  // Each launch gives its share of the latency.
  double error_ms = 0;         // The profiler's cost may be misjudged by this much.
  std::int64_t weight_bytes = 0;
};

// Makes the rows of a profile. The runtime got `compiled`, if that has other operators than the
// model.
std::vector<TimedLayer> rows_of(const KernelShares& measured, const ResolvedModel& model,
                                const std::optional<Flow>& compiled, const Record& record);

}  // namespace infermeter::profile_pass
