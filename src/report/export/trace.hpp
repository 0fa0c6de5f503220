#pragma once

#include "record/record.hpp"

namespace infermeter {

// In Chrome's trace format, which Perfetto opens: a process for each record that has layers, with
// one typical call in it. The layers lie end to end, on a track for each device.
std::string layer_trace(const std::vector<Record>& records);

}  // namespace infermeter
