#pragma once

#include <string_view>

#include "stats/interval.hpp"

namespace infermeter::stats {

// "same", "slower", "faster" or "unsure".
std::string_view verdict(const Interval& ratio, double tolerance);

// In rising order of precedence.
enum class Gate { passed, undecided, failed };

// Whether the ratio is above 1 + `allowance`.
Gate slowdown_gate(const Interval& ratio, double allowance);

}  // namespace infermeter::stats
