#pragma once

#include <vector>

#include "record/estimates.hpp"

// When a gate makes sampling go on. A gate is open while more calls could change its verdict.
namespace infermeter {

// An open gate on a tail, or any at a pace, stretches the budget this many times.
constexpr int most_budgets_for_gates = 20;

// Whether any of the limits is open on the record's figures in that regime.
bool has_open_gate(const Record& record, const std::vector<Limit>& limits, Regime regime);

// Those that are worth stretching the budget for in that regime.
std::vector<Limit> limits_to_stretch_for(const Method& method, Regime regime);

// How many samples of one launch the limits on tails would like.
std::int64_t samples_wanted_per_launch(const std::vector<Limit>& limits);

}  // namespace infermeter
