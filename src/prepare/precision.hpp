#pragma once

#include <optional>

#include "prepare/resolved_model.hpp"
#include "record/job.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter {

// Returns nothing unless the model has quantised arithmetic.
std::optional<QuantisedPart> quantised_part(const Subject& subject, const Graph& graph);

// Returns the subject's model with its floating part at the point's precision, if the runtime has
// no switch for that. Throws Failure.
Loadable at_precision(const Subject& subject, const ResolvedModel& resolved,
                      const RuntimeDeclaration& runtime);

}  // namespace infermeter
