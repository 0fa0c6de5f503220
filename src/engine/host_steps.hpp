#pragma once

#include <span>
#include <vector>

#include "passes/host_step.hpp"

// These run the host's steps of the passes that the method asks for.
namespace infermeter {

void check_for_passes(const std::vector<Point>& points, const HostContext& context);

// Whether the latest visit has an observation that a host's step must complete.
bool needs_host(const Evidence& evidence);

// A pass that the first subject has had already is left out.
Finisher prepare_for_passes(std::span<Subject> subjects, const Platform& target,
                            const HostContext& context);

}  // namespace infermeter
