#pragma once

#include "measure/testbed.hpp"
#include "record/record.hpp"

namespace infermeter {

// Times each subject's `pieces`, of which all have equally many, and gives its record a layer with
// the figures of each. That of a model which failed as a whole gets them too, if its device is
// there.
void time_pieces(std::vector<Record>& records, const Job& job, const Testbed& testbed,
                 const ProgressListener& on_progress);

}  // namespace infermeter
