#pragma once

#include "record/estimates.hpp"
#include "stats/interval.hpp"

namespace infermeter {

// Sets each figure that has bounds against the baseline's. The records must have taken turns, so
// the machine's wander is left out.
Estimates ratios_of(const Record& record, const Record& baseline, double tail = stats::usual_tail);

}  // namespace infermeter
