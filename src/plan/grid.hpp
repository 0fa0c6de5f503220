#pragma once

#include <string>
#include <vector>

#include "plan/axes.hpp"
#include "prepare/preparer.hpp"
#include "record/point.hpp"

namespace infermeter {

struct Grid {
  std::vector<Point> points;
  std::vector<std::size_t> model_of;  // For each point, the position of its model.
  std::vector<std::string> notes;     // On what was skipped.
};

// Every combination, with the model varying slowest. An input or dimension name applies to the
// models that have it, and must be in at least one. Throws BadInput.
Grid expand_grid(const std::vector<std::string>& models, const Axes& typed, Preparer& preparer);

// How many points the first model has, of those models that have any. They start the grid.
std::size_t points_of_first_model(const Grid& grid);

// For each point, the position of the one that a comparison sets it against. For a later model that
// is the first model's point with the most settings in common, and otherwise the very first.
std::vector<std::size_t> baselines_of(const Grid& grid);

}  // namespace infermeter
