#pragma once

#include <optional>
#include <string>

#include "base/text.hpp"

namespace infermeter {

// If a comparison's first model is a file that its revision lacks, and the others are that same
// file, then the model is new in this change. This says so, or else returns nothing, so that a
// mistyped name stays an error. Throws BadInput.
std::optional<std::string> why_model_is_new(const Row& models);

}  // namespace infermeter
