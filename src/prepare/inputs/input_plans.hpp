#pragma once

#include "model/model.hpp"
#include "prepare/resolved_model.hpp"
#include "record/job.hpp"

namespace infermeter {

// Gives the subject a plan for each input, and its warnings and guesses about them. Afterwards
// `resolved` has the graph that the chosen values lead to.
void plan_inputs(Subject& subject, ResolvedModel& resolved, const Model& model);

}  // namespace infermeter
