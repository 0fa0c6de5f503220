#pragma once

#include <string>
#include <vector>

#include "base/machine/machine_state.hpp"

namespace infermeter {

// Clocks count only if they are `meant_to_hold`, since a governor lowers them for lack of work.
std::vector<std::string> signs_of_throttling(const MachineState& before, const MachineState& after,
                                             bool meant_to_hold);

}  // namespace infermeter
