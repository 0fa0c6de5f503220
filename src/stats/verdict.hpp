#pragma once

#include <string_view>

#include "stats/interval.hpp"

namespace infermeter::stats {

// "same", "slower", "faster" or "unsure".
std::string_view verdict(const Interval& ratio, double tolerance);

// In rising order of precedence.
enum class GateResult { passed, undecided, failed };

}  // namespace infermeter::stats
