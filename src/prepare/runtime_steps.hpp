#pragma once

#include "prepare/compiler.hpp"
#include "prepare/resolved_model.hpp"
#include "record/job.hpp"

namespace infermeter {

// Returns how a file's open sizes are held at this point: "open" or "fixed".
std::string sizing_of(const Point& point);

// Takes a subject that holds the model as it was given, names its reference, and applies the steps
// that its runtime declares: its sizes, a change of precision, and compiling. A step's failure
// becomes the subject's error.
void apply_runtime_steps(Subject& subject, const ResolvedModel& resolved,
                         const CompileSettings& settings);

}  // namespace infermeter
