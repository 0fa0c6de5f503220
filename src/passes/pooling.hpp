#pragma once

#include <optional>

#include "record/record.hpp"

namespace infermeter {

// A point's record with one more visit. `earlier` has its samples. A failed visit fails the point
// until a later one succeeds, and earlier visits are kept through that.
Record with_visit(std::optional<Record> earlier, Record visit);

// How far the reference network's timings put the corrected figure in doubt, as a fraction.
double disturbance_of(const Record& record);

}  // namespace infermeter
