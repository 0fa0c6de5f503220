#pragma once

#include <memory>
#include <vector>

#include "worker/meter.hpp"

namespace infermeter {

// Starts infermeter-worker as a meter, on these cores if any are given.
std::unique_ptr<Meter> start_meter_process(const std::vector<int>& cores = {});

}  // namespace infermeter
