#pragma once

#include <map>
#include <string>

#include "model/graph.hpp"

namespace infermeter {

// How many operators of each type compute in floating point, in the main graph. One that reads
// dequantised values and whose result is quantised again is taken to run on integers.
std::map<std::string, int> float_operators(const Graph& graph);

}  // namespace infermeter
