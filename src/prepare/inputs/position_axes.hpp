#pragma once

#include "prepare/model_source.hpp"
#include "prepare/resolved_model.hpp"
#include "record/job.hpp"

namespace infermeter {

// Tells each output which of its axes may be the positions of a padded sequence. Sizes alone cannot
// tell, since an embedding may be as wide as its sentence is long.
void find_position_axes(Subject& subject, const Model& model, const ResolvedModel& resolved);

}  // namespace infermeter
