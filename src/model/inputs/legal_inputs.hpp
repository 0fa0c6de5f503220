#pragma once

#include <cstdint>

#include "base/tensors/input_plan.hpp"
#include "model/graph.hpp"

namespace infermeter {

struct LegalInput {
  InputPlan plan;
  bool is_guess = false;    // The values had to be guessed, and may decide what the model costs.
  bool is_typical = false;  // They say that the whole of another input counts, as a full mask does.
};

// Chooses values for an input that every operator which they reach will accept. `sets_sizes` says
// that a size is computed from them.
LegalInput choose_legal_input(const Graph& graph, const TensorSpec& input, std::uint64_t seed,
                              const std::optional<Quantisation>& quantisation = {},
                              bool sets_sizes = false);

}  // namespace infermeter
