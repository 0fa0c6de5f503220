#pragma once

#include <vector>

#include "measure/testbed.hpp"
#include "record/job.hpp"
#include "record/record.hpp"

namespace infermeter {

// One record for each subject, in order. A subject that fails gives a failed record.
std::vector<Record> measure(const Job& job, const Testbed& testbed,
                            const ProgressListener& on_progress = {});

}  // namespace infermeter
