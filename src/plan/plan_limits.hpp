#pragma once

#include <string_view>

namespace infermeter {

// Throws BadInput, beginning with the line, if a plan's text is past a limit. toml++ recurses once
// for each part of a dotted key, and its time grows with the square of their number.
void require_plan_within_limits(std::string_view text);

}  // namespace infermeter
