#pragma once

#include <optional>
#include <vector>

#include "base/json_fwd.hpp"

namespace infermeter::predict {

// One network, as predicted by a fit that had not seen it.
struct Trial {
  double predicted_ms = 0;
  double spread = 1;
  double usual_ms = 0;     // This is its latency at the machine's usual speed.
  double measured_ms = 0;  // This one has the machine's wander in it, as a user's will.
  double macs = 0;
};

// How well a predictor did on the networks that were held out. Errors are relative.
struct HeldOut {
  std::size_t networks = 0;
  double mean_error = 0;
  double median_error = 0;
  double within_10_percent = 0;
  std::optional<double> tau;
  // A line through the networks' MACs does this well.
  double mean_error_of_macs = 0;
  std::optional<double> tau_of_macs;
};
INFERMETER_DECLARE_JSON(HeldOut);

HeldOut judge(const std::vector<Trial>& trials);

// Returns the width at which the trials' intervals hold their share of those latencies.
double calibrated_width(const std::vector<Trial>& trials, double Trial::*latency);

}  // namespace infermeter::predict
