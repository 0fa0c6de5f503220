#pragma once

#include <map>
#include <string>

#include "model/graph.hpp"

namespace infermeter {

// The counts are whole, or else `why_unknown` says why there are none.
struct FloatOperators {
  std::optional<std::map<std::string, int>> counts;
  std::string why_unknown;
};

// Counts the operators of each type that compute in floating point, in subgraphs too. One that
// reads dequantised values and whose result is quantised again is taken to run on integers.
FloatOperators float_operators(const Graph& graph);

}  // namespace infermeter
