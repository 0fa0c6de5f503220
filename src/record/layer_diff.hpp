#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json_fwd.hpp"

namespace infermeter {

// What the same nodes cost in a point and in its baseline, at one speed of the machine.
struct LayerDifference {
  std::string name;
  std::string op;
  std::string
      kind;  // It is "nodes", "added", "removed", "conversion", "unmapped" or "unattributed".
  std::optional<std::string> module;
  std::vector<std::string> nodes;
  std::vector<std::string> baseline_nodes;
  std::vector<std::string> kernels;
  std::vector<std::string> baseline_kernels;
  double ms = 0;
  double baseline_ms = 0;
  double delta_ms = 0;
  double ci_low = 0;
  double ci_high = 0;
  std::string verdict;
  std::optional<std::string> precision;
  std::optional<std::string> baseline_precision;
  std::optional<std::int64_t> macs;
  std::optional<std::int64_t> baseline_macs;
};
INFERMETER_DECLARE_JSON(LayerDifference);

// The largest difference comes first, and what no layer explains comes last.
using LayerDiff = std::vector<LayerDifference>;
constexpr const char* layer_diff_section = "layer_diff";
constexpr const char* baseline_section = "layer_diff_baseline";  // This has its label.

// With this value for layers, a comparison profiles only the pairs whose latencies differ, and no
// failure of that counts.
constexpr const char* where_changed = "where_changed";
// With this value for layers, a visit profiles only a few calls. The layers then have no bounds,
// and still hold the profiler's cost, which a predictor takes off over many networks.
constexpr const char* brief_profile = "brief";

}  // namespace infermeter
