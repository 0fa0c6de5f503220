#include "passes/profile/host/roofline.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "passes/profile/host/parts.hpp"

namespace infermeter::profile_pass {
namespace {

// A layer that takes longer than so many tiny kernels does more than get started.
constexpr double most_kernels_of_overhead = 5;
constexpr double near_the_roof = 1.0 / 3;

// The rate falls from the cache's to the memory's as more bytes pass between two uses of one.
struct Bandwidth {
  const Roofs& roofs;
  double bytes_in_memory;
  double all_weights = 0;

  double ms_to_move(double bytes, double working_set) const {
    const double way = std::clamp(std::log(std::max(working_set, 1.0) / bytes_in_cache) /
                                      std::log(bytes_in_memory / bytes_in_cache),
                                  0.0, 1.0);
    return bytes / std::lerp(roofs.cache_gb_per_s, roofs.memory_gb_per_s, way) / 1e6;
  }
};

// These have no MACs, and yet many instructions for each element.
bool is_costly_function(const std::string& op) {
  static const Row words = split(
      "softmax norm mvn lrn erf gelu elu exp log tanh sigmoid logistic swish silu mish pow sqrt "
      "sin "
      "cos pool resize interpolate topk suppression fft subgraph",
      ' ');
  const std::string plain = plain_op(op);
  return !contains(plain, "relu") && plain != "expand" && plain != "expanddims" &&
         std::ranges::any_of(words, [&](const std::string& word) { return contains(plain, word); });
}

std::optional<double> peak_for(const Layer& layer, const Roofs& roofs) {
  if (layer.precision == "int8" && layer.macs > 0) return roofs.int8_gmac_per_s;
  return roofs.gmac_per_s;
}

void place(TimedLayer& row, const Roofs& roofs, const Bandwidth& bandwidth, std::int64_t batch) {
  Layer& layer = row.layer;
  const double runs = layer.runs.value_or(1);
  const double start_ms = roofs.kernel_us / 1e3 * runs * static_cast<double>(layer.kernels.size());
  const bool is_short = layer.ms < most_kernels_of_overhead * start_ms || layer.ci_low == 0;
  const std::optional<double> peak = peak_for(layer, roofs);
  if (!layer.macs || !layer.bytes || !peak) {
    // What a runtime inserts only moves data, and the file does not tell how much.
    if (layer.kind == "conversion") layer.bound = is_short ? "overhead" : "memory";
    return;
  }
  // A weight is used once in a call, while an activation was written just before.
  const auto bytes = static_cast<double>(*layer.bytes);
  const double weights = std::min(static_cast<double>(row.weight_bytes), bytes / runs);
  const double memory_ms = bandwidth.ms_to_move(weights, bandwidth.all_weights) +
                           bandwidth.ms_to_move(bytes - weights, bytes / runs);
  const double compute_ms = static_cast<double>(*layer.macs * batch) / *peak / 1e6;
  const double least_ms = std::max(compute_ms, memory_ms);
  // A change of shape that takes no time has moved nothing.
  const bool is_free = layer.macs == 0 && is_short && least_ms > 4 * layer.ms.value();
  if (layer.ms > 0 && !is_free) layer.of_roof = std::min(least_ms / *layer.ms, 1.0);
  const bool computes =
      is_costly_function(layer.op) || std::ranges::any_of(layer.other_ops, is_costly_function);
  if (is_free || (is_short && least_ms < start_ms)) {
    layer.bound = "overhead";
  } else if (compute_ms > memory_ms ||
             (layer.macs == 0 && computes && layer.of_roof < near_the_roof)) {
    layer.bound = "compute";
  } else {
    layer.bound = "memory";
  }
}

}  // namespace

void raise_roofs(Roofs& roofs, const std::vector<TimedLayer>& rows, std::int64_t batch) {
  // A shorter layer's rate is too much a matter of the profiler's cost.
  constexpr double fewest_errors = 20;
  for (const auto& [layer, shares, error_ms, weight_bytes] : rows) {
    const bool is_int8 = layer.precision == "int8";
    if (!(layer.macs > 0 && layer.ci_low > fewest_errors * error_ms) ||
        (is_int8 && !roofs.int8_gmac_per_s))
      continue;
    double& roof = is_int8 ? *roofs.int8_gmac_per_s : roofs.gmac_per_s;
    roof = std::max(roof, static_cast<double>(*layer.macs * batch) / layer.ms.value() / 1e6);
  }
}

void place_under_roofs(std::vector<TimedLayer>& rows, const Roofs& roofs, double bytes_in_memory,
                       std::int64_t batch) {
  Bandwidth bandwidth{roofs, bytes_in_memory};
  for (const TimedLayer& row : rows) bandwidth.all_weights += static_cast<double>(row.weight_bytes);
  for (TimedLayer& row : rows) {
    const auto lies_within = [&](const TimedLayer& other) {
      return other.layer.within == row.layer.name;
    };
    if (!row.layer.bytes && std::ranges::any_of(rows, lies_within))
      row.layer.bound = "overhead";
    else if (!row.layer.kernels.empty())
      place(row, roofs, bandwidth, batch);
  }
}

}  // namespace infermeter::profile_pass
