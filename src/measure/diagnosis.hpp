#pragma once

#include "measure/observations.hpp"
#include "record/record.hpp"

namespace infermeter {

// Adds to a successful record the reasons to doubt its figures, each with a remedy.
void diagnose(Record& record, const Observations& seen, bool interleaved);

}  // namespace infermeter
