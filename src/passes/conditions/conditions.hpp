#pragma once

#include <string>
#include <vector>

#include "base/machine/machine_state.hpp"
#include "record/record.hpp"

namespace infermeter {

// Clocks count only if they are `meant_to_hold`, since a governor lowers them for lack of work.
std::vector<std::string> signs_of_throttling(const MachineState& before, const MachineState& after,
                                             bool meant_to_hold);

// Notes them in the record, and warns if the machine throttled.
void add_conditions(Record& record, Conditions conditions);

}  // namespace infermeter
