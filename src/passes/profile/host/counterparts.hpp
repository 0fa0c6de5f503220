#pragma once

#include <map>
#include <set>
#include <string>

#include "model/graph.hpp"

namespace infermeter::profile_pass {

// Which nodes of two models stand for the same work, by their names.
struct Counterparts {
  std::map<std::string, std::string> in_baseline;
  std::map<std::string, std::string> in_rival;
  // These nodes of either model only reshape or convert, so which kernel has them is a guess.
  std::set<std::string> light;
};

// Pairs nodes by their names, and the rest by their order, types and sizes.
Counterparts find_counterparts(const Graph& rival, const Graph& baseline);

}  // namespace infermeter::profile_pass
