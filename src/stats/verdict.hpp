#pragma once

#include <string_view>

#include "stats/interval.hpp"

namespace infermeter::stats {

// "same", "slower", "faster" or "unsure". Too few launches cannot show how launches differ.
std::string_view verdict(const Interval& ratio, double tolerance, int launches);

// In rising order of precedence.
enum class Gate { passed, undecided, failed };

}  // namespace infermeter::stats
