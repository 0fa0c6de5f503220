#pragma once

#include "record/job.hpp"

namespace infermeter {

// Only a format's own runtime chooses among a file's signatures. Any other, and the Edge TPU's
// compiler, takes the first graph, so the subject gets a copy in which that is the chosen one.
void isolate_signature(Subject& subject);

}  // namespace infermeter
