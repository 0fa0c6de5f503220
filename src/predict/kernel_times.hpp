#pragma once

#include <vector>

#include "predict/sample.hpp"

namespace infermeter::predict {

// The samples' times as they would be without a profiler, at the machine's usual speed.
struct KernelTimes {
  double call_ms = 0;  // A call takes this long outside its kernels.
  std::vector<double> latency_ms;
  std::vector<std::vector<double>> kernel_ms;  // With `call_ms`, a sample's add up to its latency.
  double calm_share = 1;  // At the machine's calmest moments they took this share of the time.
};

KernelTimes clean_times(const std::vector<Sample>& samples);

}  // namespace infermeter::predict
