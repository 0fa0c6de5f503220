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

}  // namespace infermeter
