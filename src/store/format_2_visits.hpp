#pragma once

#include <vector>

#include "record/evidence.hpp"

namespace infermeter {

// Stores before format 3 kept only a point's record. This gives visits that say all that the record
// does, so that the point can take more. The record itself is not changed until then.
std::vector<Visit> visits_behind(const Record& record);

}  // namespace infermeter
