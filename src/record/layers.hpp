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
  std::optional<std::string> module;     // It reads like "encoder/layer.0/attention".

  // Only a layer that is timed in place has these.
  std::vector<std::string> kernels;
  std::optional<std::string> bound;   // It is "compute", "memory" or "overhead".
  std::optional<double> of_roof;      // The roofs allow it to take this share of its time.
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

// The best rates that a point's runtime reaches on its device, with its threads.
struct Roofs {
  double gmac_per_s = 0;
  std::optional<double> int8_gmac_per_s;
  double cache_gb_per_s = 0;
  double memory_gb_per_s = 0;
  double kernel_us = 0;  // A kernel with next to no work takes this long.
};
INFERMETER_DECLARE_JSON(Roofs);
constexpr const char* roofs_section = "roofs";

struct LayerPass {
  bool isolated = false;
  int launches = 0;
  // Only a pass that times layers in place has these two.
  std::optional<double> event_cost_us;
  std::optional<double> profiler_slowdown;
};
INFERMETER_DECLARE_JSON(LayerPass);

// The layers of one module, and of those within it.
struct LayerGroup {
  std::string name;
  double ms = 0;
  std::optional<double> share;
  int layers = 0;
};
INFERMETER_DECLARE_JSON(LayerGroup);

constexpr const char* groups_section = "groups";
// The method keeps the depth of --group under this key, with 0 if none was given.
constexpr const char* group_option = "group_depth";

// Reads "module" or "module:2", and returns the depth. Throws BadInput.
int parse_grouping(const std::string& text);
// Without a given depth, it goes down as long as one module has nearly all of the time.
int depth_of_groups(const std::vector<Layer>& layers, int given);
std::string group_name(const std::optional<std::string>& module, const std::string& kind,
                       int depth);
// Returns the groups in the order in which they first run.
std::vector<LayerGroup> groups_of(const std::vector<Layer>& layers, int depth);

// Puts a stage's name before that of one of its nodes, kernels or layers.
void put_under(const std::string& stage, std::string& own_name);
// Returns the layer of one call as a part of a frame, in which its stage runs `calls` times.
// `samples` is how many of the stage's samples stand for one of the pipeline's.
Layer within_frame(Layer layer, const std::string& stage, int calls, std::int64_t samples);

// Returns nothing if any layer has no time.
std::optional<double> total_ms(const std::vector<Layer>& layers);

}  // namespace infermeter
