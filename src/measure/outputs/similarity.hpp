#pragma once

#include <optional>
#include <vector>

#include "record/record.hpp"

namespace infermeter {

// A model's outputs for each of several inputs.
using OutputsByCall = std::vector<std::vector<Tensor>>;

// How closely a twin's real values follow its baseline's, sample by sample and without padding.
// Nothing if the outputs differ in number or size, none is numeric, or the baseline's are all zero.
std::optional<Similarity> similarity(const OutputsByCall& outputs, const Subject& subject,
                                     const OutputsByCall& of_baseline, const Subject& baseline);

}  // namespace infermeter
