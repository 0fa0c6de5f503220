#pragma once

#include "measure/workload.hpp"

namespace infermeter {

// Lets the machine cool from `heated_for` of work towards `cold`, and then runs the model for the
// method's `sustain`.
void measure_sustained(const Job& job, std::size_t side, const Testbed& testbed,
                       const MachineState& cold, Duration heated_for, Observations& seen,
                       const ProgressListener& on_progress);

}  // namespace infermeter
