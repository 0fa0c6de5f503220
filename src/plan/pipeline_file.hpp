#pragma once

#include <string>
#include <vector>

#include "plan/axes.hpp"

namespace infermeter {

// A stage as its file has it. The command line's axes fill in what it leaves open.
struct StagePlan {
  std::string name;
  int calls = 1;
  std::string model;
  Axes axes;
  bool has_seed = false;
  std::string place;  // This reads like "camera.toml, line 3".
};

// Takes a path or git:REV:PATH, whose stages' models are then that revision's too. A pipeline may
// come from anyone, so a plan's rules hold for it. Throws BadInput.
std::vector<StagePlan> read_pipeline(const std::string& name);

}  // namespace infermeter
