#pragma once

#include <cstdint>

#include "record/estimates.hpp"

// When a gate makes sampling go on. A gate is open while more calls could change its verdict.
namespace infermeter {

// An open gate on a tail, or any at a pace, stretches the budget this many times.
constexpr int most_budgets_for_gates = 20;

// Whether any of the method's limits is open on these estimates. Past the budget, only the limits
// count that are worth stretching it for.
bool has_open_gate(const Estimates& estimates, const Method& method, bool is_past_budget);

// How many paced calls of one launch the limits on tails would like.
std::int64_t paced_calls_wanted_per_launch(const Method& method);

}  // namespace infermeter
