#include "predict/prediction.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

namespace infermeter::predict {
namespace {

// Nothing that was held out can calibrate these, so they are generous.
constexpr double factor_for_unknown_ops = 10;
constexpr double most_factor_for_sizes = 4;
// What is unknown may also keep its neighbours from being fused.
constexpr double widening_by_unknowns = 1.25;

}  // namespace

void Estimate::doubt(Row& names, const std::string& name, double part_ms, double factor) {
  if (!has(names, name)) names.push_back(name);
  less_ms += part_ms * (1 - 1 / factor);
  more_ms += part_ms * (factor - 1);
}

void Estimate::doubt_op(const std::string& name, double part_ms) {
  doubt(unknown_ops, name, part_ms, factor_for_unknown_ops);
}

void Estimate::doubt_size(const std::string& name, double part_ms, double times_beyond) {
  doubt(unknown_sizes, name, part_ms,
        std::min(std::pow(times_beyond, 0.25), most_factor_for_sizes));
}

void Estimate::doubt_batch(std::int64_t batch, double smallest, double largest) {
  const auto size = static_cast<double>(batch);
  const double beyond = std::max(size / largest, smallest / size);
  if (beyond > 1) doubt_size(fmt::format("a batch of {}", batch), ms, beyond);
}

// A machine that was seldom undisturbed while it was learned may be so when a model is measured.
Prediction Estimate::with_interval(const Calibration& calibration) && {
  const bool is_in_doubt = !unknown_ops.empty() || !unknown_sizes.empty();
  const auto factor = [&](double width) {
    return std::exp(std::min(width * spread * (is_in_doubt ? widening_by_unknowns : 1), 20.0));
  };
  const double least_share = std::min(1 / factor(calibration.width),
                                      calibration.calm_share / factor(calibration.calm_width));
  return {.ms = ms,
          .low_ms = std::max(ms - less_ms, ms / factor_for_unknown_ops) * least_share,
          .high_ms = (ms + more_ms) * factor(calibration.width),
          .unknown_ops = std::move(unknown_ops),
          .unknown_sizes = std::move(unknown_sizes),
          .layers = std::move(layers)};
}

}  // namespace infermeter::predict
