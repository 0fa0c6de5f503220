#pragma once

#include <vector>

#include "plan/grid.hpp"

namespace infermeter {

// How many points the first model has, of those models that have any. They start the grid.
std::size_t points_of_first_model(const Grid& grid);

// For each point, the position of the one that a comparison sets it against. For a later model that
// is the first model's point with the most settings in common, and otherwise the very first.
std::vector<std::size_t> baselines_of(const Grid& grid);

}  // namespace infermeter
