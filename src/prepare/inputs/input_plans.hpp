#pragma once

#include "model/model.hpp"
#include "prepare/resolved_model.hpp"
#include "record/job.hpp"

namespace infermeter {

// Gives the subject a plan for each input, and its warnings and guesses about them. Afterwards
// `resolved` has the graph that the chosen values lead to.
void plan_inputs(Subject& subject, ResolvedModel& resolved, const Model& model);

// Tells each output which of its axes may be the positions of a padded sequence. Sizes alone cannot
// tell, since an embedding may be as wide as its sentence is long.
void find_position_axes(Subject& subject, const Model& model, const ResolvedModel& resolved);

}  // namespace infermeter
