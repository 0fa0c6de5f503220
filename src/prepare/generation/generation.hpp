#pragma once

#include "prepare/resolved_model.hpp"

namespace infermeter {

// Returns what the file, or its exporter's files beside it, say. Throws BadInput.
LanguageFacts language_facts_of(const ModelSource& source);

// Returns the model as it is for the point's prompt, with the plan of its generation. The graph's
// MACs are those of the whole generation. Throws BadInput.
ResolvedModel resolve_generation(const ModelSource& source, const Point& point,
                                 std::int64_t memory_bytes);

}  // namespace infermeter
