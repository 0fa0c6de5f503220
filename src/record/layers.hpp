#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/json_fwd.hpp"
#include "base/machine/kernel_profile.hpp"
#include "base/machine/usb_inference.hpp"

namespace infermeter {

// A Coral's traffic in the calls of one launch.
struct UsbTraffic {
  UsbInference first;  // The first call uploads the weights.
  UsbInference later;  // These are the medians of the other calls.
  int later_calls = 0;
  std::vector<UsbInference> samples;  // These are the later calls, which are not stored.
};
INFERMETER_DECLARE_JSON(UsbTraffic);

struct Layer {
  std::string name;
  std::string op;
  std::vector<std::string> nodes;
  std::string device;
  std::optional<double> ms;
  std::optional<double> ci_low;
  std::optional<double> ci_high;
  std::optional<double> share;
  std::optional<std::int64_t> macs;  // The count is for one sample.
  std::optional<std::int64_t> bytes;
  std::optional<double> gmac_per_s;
  std::string kind = "nodes";  // Or "block", "conversion", "unmapped", "no_kernel".
  std::vector<std::string> other_ops;
  std::optional<std::string> precision;  // The type that it computed in, where the runtime tells.

  // Only a layer that is timed in place has these.
  std::vector<std::string> kernels;
  std::optional<std::string> within;  // It lies in a body of the layer of this name.
  std::optional<double> runs;         // It then runs so often in a call, and its counts cover all.

  // Only a layer that is timed in isolation has the rest.
  std::optional<std::string> error;
  std::optional<double> first_run_ms;
  std::optional<std::string> best;
  std::optional<bool> best_is_clear;
  std::optional<std::string> file;
  std::optional<UsbTraffic> usb;
  std::vector<Duration> samples_ns;  // Each launch gives some, which are not stored.
};
INFERMETER_DECLARE_JSON(Layer);

struct LayerPass {
  bool isolated = false;
  int launches = 0;
  // Only a pass that times layers in place has these two.
  std::optional<double> event_cost_us;
  std::optional<double> profiler_slowdown;
};
INFERMETER_DECLARE_JSON(LayerPass);

// Returns nothing if any layer has no time.
std::optional<double> total_ms(const std::vector<Layer>& layers);

}  // namespace infermeter
