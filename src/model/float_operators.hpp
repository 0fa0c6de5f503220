#pragma once

#include <map>
#include <string>

#include "model/graph.hpp"

namespace infermeter {

// A whole list, or else why there is none.
struct FloatOperators {
  std::optional<std::map<std::string, int>> counts;
  std::string why_unknown;
};

// How many operators of each type compute in floating point, in subgraphs too. One that reads
// dequantised values and whose result is quantised again is taken to run on integers.
FloatOperators float_operators(const Graph& graph);

}  // namespace infermeter
