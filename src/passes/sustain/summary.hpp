#pragma once

#include "measure/observations.hpp"
#include "record/record.hpp"

namespace infermeter {

// Sets a record's `sustain`, and its warnings.
void add_sustain(Record& record, const SustainObservation& seen);

}  // namespace infermeter
