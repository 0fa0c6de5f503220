#pragma once

#include <cstdint>
#include <string>

#include "base/input_plan.hpp"
#include "model/graph.hpp"

namespace infermeter {

struct LegalInput {
  InputPlan plan;
  // Set if the values had to be guessed, and the guess may decide what the model costs.
  std::string guess;
};

// Values for an input that every operator which they reach will accept.
LegalInput choose_legal_input(const Graph& graph, const TensorSpec& input, std::uint64_t seed,
                              const std::optional<Quantisation>& quantisation = {});

}  // namespace infermeter
