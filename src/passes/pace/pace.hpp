#pragma once

#include <vector>

#include "measure/workload.hpp"

namespace infermeter {

// A tight loop, and then frames at the method's pace, in one worker.
PacedLaunch time_paced_launch(Workload& model, const Method& method);

// Of a job that is no tour: such launches of each subject, by turns.
void measure_pacing(const Job& job, const Testbed& testbed, std::vector<Observations>& all,
                    const ProgressListener& on_progress);

// Sets the figures and warnings that follow from a record's paced launches, and replaces earlier
// ones.
void add_pacing(Record& record);
// `ratios` are of each paced launch to the baseline's in the same round.
void add_paced_comparison(Record& record, const std::vector<double>& ratios);

}  // namespace infermeter
