#pragma once

#include <optional>
#include <string>
#include <vector>

#include "passes/spec.hpp"

// The pass that times each layer as a model of its own, which is a piece. The pieces are the
// parts of the subjects, or of their stages, and all subjects of a job are of one model and one set
// of inputs.
namespace infermeter::isolation_pass {

constexpr const char* name = "isolated";

// The device gives each layer's times, and the host adds what follows from the model.
struct Observation {
  std::vector<Layer> layers;
  int launches = 0;
  std::optional<std::string> usb_problem;

  INFERMETER_JSON_FIELDS(Observation, layers, launches, usb_problem)
};

}  // namespace infermeter::isolation_pass
