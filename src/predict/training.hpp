#pragma once

#include "predict/predictor.hpp"
#include "predict/sample.hpp"

namespace infermeter::predict {

// Fewer would leave a fold without some family, and an interval without its quantile.
constexpr std::size_t fewest_samples = 24;

// A rough fit only shows which kinds of kernel have the largest errors, in a tenth of the time.
enum class Effort { rough, full };

// The predictor does not name its device yet. Throws Failure.
Predictor train(const std::vector<Sample>& samples, Effort effort);

}  // namespace infermeter::predict
