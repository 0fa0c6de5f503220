#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/tensors/tensor.hpp"
#include "base/text.hpp"

namespace infermeter::predict {

// An interval is meant to hold this share of the latencies.
constexpr double coverage = 0.9;

// A predictor's numbers must pass this, so that no sum of them overflows or turns negative.
inline bool is_sane(double number) { return number >= 0 && number < 1e30; }

struct PredictedLayer {
  std::string name;
  std::string op;
  Row nodes;
  double ms = 0;
};

// A prediction is no record, so that it can be neither stored nor shown as a measurement.
struct Prediction {
  std::string model;
  std::optional<std::string> architecture;
  std::int64_t batch = 1;
  std::vector<TensorSpec> inputs;
  double ms = 0;
  double low_ms = 0;
  double high_ms = 0;
  Row unknown_ops;    // The predictor never saw these, and each has widened the interval.
  Row unknown_sizes;  // So have these.
  std::vector<PredictedLayer> layers;
};

// This turns an estimate into an interval. Widths are halves, in logarithms, for a spread of 1.
struct Calibration {
  double width = 0;  // It holds the fit's error and the machine's usual changes of speed.
  // At the machine's calmest moments a latency was this share of its usual one.
  double calm_share = 1;
  double calm_width = 0;  // It holds the fit's error alone.
};

// An estimate is a prediction before its interval is set.
struct Estimate {
  double ms = 0;
  double spread = 1;  // The interval's width in logarithms is in proportion to this.
  // The parts that the predictor never saw may take so much less or more.
  double less_ms = 0;
  double more_ms = 0;
  Row unknown_ops;
  Row unknown_sizes;
  std::vector<PredictedLayer> layers;

  // These note that a part of the time may be off by a factor.
  void doubt_op(const std::string& name, double part_ms);
  void doubt_size(const std::string& name, double part_ms, double times_beyond);
  // This does nothing for a batch between those that were seen.
  void doubt_batch(std::int64_t batch, double smallest, double largest);

  Prediction with_interval(const Calibration& calibration) &&;

 private:
  void doubt(Row& names, const std::string& name, double part_ms, double factor);
};

}  // namespace infermeter::predict
