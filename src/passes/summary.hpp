#pragma once

#include "record/evidence.hpp"

namespace infermeter {

// Makes a point's record of its evidence, for runs and sweeps alike. It is a pure function. A
// failed visit fails the point until a later one succeeds, and the earlier visits then count again.
Record summarise(const Evidence& evidence);

}  // namespace infermeter
