#pragma once

#include <optional>

#include "base/tensors/generation_plan.hpp"
#include "base/tensors/input_plan.hpp"
#include "record/point.hpp"

// These functions throw BadInput.
namespace infermeter {

// Returns the batch and the length of the prompts in the file of --input, if the point has one.
std::optional<Shape> shape_of_given_prompts(const Point& point);

// A longer prompt is cut to the plan's length, and a single one is repeated for the batch.
InputPlan plan_prompt(const Point& point, const GenerationPlan& plan);

}  // namespace infermeter
