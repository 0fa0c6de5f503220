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
  unit,      // The values are uniform in (0, 1).
  integers,  // The values are uniform in [low, high], whatever the element type.
  words,     // The values are short English words.
  patterns,  // Opaque element types get small positive bit patterns.
};

// A plan says how to make one input. Generated values travel as this recipe, to keep a job small.
struct InputPlan {
  Tensor tensor;
  Fill fill = Fill::given;
  std::int64_t low = 0;
  std::int64_t high = 0;
  std::uint64_t seed = 0;
  std::string source;                        // It tells the record which values these are, and why.
  std::optional<Quantisation> quantisation;  // This is the input's own grid.
  // The integers, drawn or given, are steps of this. The input gets the real values that they mean.
  std::optional<Quantisation> steps_of;
  // Patches of one level replace the noise, with a contrast and a size that the seed picks.
  bool patchy = false;
};
INFERMETER_DECLARE_JSON(InputPlan);

// One plan gives the same bytes everywhere.
Tensor make_input(const InputPlan& plan);

}  // namespace infermeter
