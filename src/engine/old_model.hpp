#pragma once

#include <optional>
#include <string>

#include "base/text.hpp"

namespace infermeter {

// What a comparison's first model turns out to be, if its revision lacks that file.
struct OldModel {
  std::optional<std::string> renamed_from;  // The revision has it under this git:REV:PATH.
  std::optional<std::string> why_new;
};

// Both are absent unless the other models are that same file, so that a mistyped name stays an
// error. Throws BadInput.
OldModel find_old_model(const Row& models);

}  // namespace infermeter
