#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/json_fwd.hpp"
#include "base/tensors/quantisation.hpp"
#include "base/tensors/tensor.hpp"

namespace infermeter {

enum class Fill {
  given,     // The plan's tensor holds the values.
  unit,      // Uniform in (0, 1).
  integers,  // Uniform in [low, high], whatever the element type.
  words,     // Short English words.
  patterns,  // Small positive bit patterns, for opaque element types.
};

// How to make one input. Generated values travel as this recipe, which keeps a job small.
struct InputPlan {
  Tensor tensor;
  Fill fill = Fill::given;
  std::int64_t low = 0;
  std::int64_t high = 0;
  std::uint64_t seed = 0;
  std::string source;                        // For the record: the values, and why these.
  std::optional<Quantisation> quantisation;  // The input's own.
  // The integers, drawn or given, are steps of this. The input gets the real values that they mean.
  std::optional<Quantisation> steps_of;
  // Instead of noise: patches of one level, with a contrast and a size that the seed picks.
  bool patchy = false;
};
INFERMETER_DECLARE_JSON(InputPlan);

// One plan gives the same bytes everywhere.
Tensor make_input(const InputPlan& plan);

}  // namespace infermeter
