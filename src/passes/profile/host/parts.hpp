#pragma once

#include <map>
#include <optional>
#include <string>

#include "passes/profile/profile.hpp"
#include "prepare/steps.hpp"

// The small models that are timed beside a subject, with its settings.
namespace infermeter::profile_pass {

// These add parts to the subject, where its runtime and device can take them.
void add_calibration(Subject& subject, const CompileSettings& settings);

// Returns the work of each roof's call by the name of its part, in MACs or bytes.
using RoofWork = std::map<std::string, double>;
RoofWork add_roofs(Subject& subject, const Method& method, const Platform& target,
                   const CompileSettings& settings);

// The roofs of moving data hold for these sizes of all that a call touches.
constexpr double bytes_in_cache = 2 << 20;
double bytes_in_memory(const RoofWork& work);

std::optional<Roofs> roofs_of(const RoofWork& work, const KernelShares& measured,
                              double latency_ms);

}  // namespace infermeter::profile_pass
