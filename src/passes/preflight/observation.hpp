#pragma once

#include <map>
#include <optional>
#include <string>

#include "passes/spec.hpp"

namespace infermeter::preflight_pass {

constexpr const char* name = "preflight";

struct Observation {
  std::optional<double> compile_ms;
  std::optional<Placement> placement;
  std::optional<OutputCheck> output_check;
  std::optional<Similarity> similarity;
  bool is_twin = false;
  // These are the file's own, and the quantised operators that the runtime widened.
  std::optional<std::map<std::string, int>> float_operators;

  INFERMETER_JSON_FIELDS(Observation, compile_ms, placement, output_check, similarity, is_twin,
                         float_operators)
};

void summarise(const Json& observations, Record& record);

}  // namespace infermeter::preflight_pass
