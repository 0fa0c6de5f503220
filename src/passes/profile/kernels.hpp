#pragma once

#include "measure/testbed.hpp"
#include "record/record.hpp"

namespace infermeter {

// Sets the record's `kernel_shares` and `layer_pass`. In each launch a profiled worker takes turns
// with a clean one, on the model, and so do two more on the subject's calibration. Throws Failure.
void profile_kernels(Record& record, const Subject& subject, const Testbed& testbed,
                     Duration budget, const ProgressListener& on_progress);

}  // namespace infermeter
