#pragma once

#include <set>
#include <string>
#include <vector>

#include "model/graph.hpp"

namespace infermeter {

// The values of these inputs, and not only their shapes, decide how much work a model does.
struct DecidingInputs {
  std::set<std::string> of_sizes;     // They reach an operand that is a size or a trip count.
  std::set<std::string> of_branches;  // They are switches that reach a branch or a loop.
  std::set<std::string> of_outputs;   // They reach an output whose size is not known beforehand.
};

// `graph` is the model at `inputs`, without the values in question.
DecidingInputs deciding_inputs(const Graph& graph, const std::vector<Port>& inputs);

}  // namespace infermeter
