#pragma once

#include <string_view>

#include "stats/interval.hpp"

namespace infermeter::stats {

// Returns "same", "slower", "faster" or "unsure".
std::string_view verdict(const Interval& ratio, double tolerance);

// A later result takes precedence over an earlier one.
enum class GateResult { passed, undecided, failed };

}  // namespace infermeter::stats
