#pragma once

#include <map>
#include <optional>
#include <vector>

#include "base/machine/kernel_profile.hpp"
#include "passes/spec.hpp"
#include "record/layer_diff.hpp"

// The pass that times layers in place, with the runtime's own profiler.
namespace infermeter::profile_pass {

constexpr const char* name = layers_field;

// A subject's part whose name starts so shows a roof. Any other shows the profiler's own cost.
constexpr std::string_view roof_prefix = "roof of ";

// What a device hands back of a profile. The host, which knows the model, makes layers of it.
struct KernelShares {
  std::vector<Kernel> kernels;
  // For each launch, each kernel's time over that of the clean calls next to it.
  std::vector<std::vector<double>> shares;
  double error_us = 0;
  ExecutedGraph graph;
  // These are times over that of the clean calls too: each roof's call, and a tiny kernel.
  std::map<std::string, double> roofs;
  std::optional<double> tiny_kernel;

  INFERMETER_JSON_FIELDS(KernelShares, kernels, shares, error_us, graph, roofs, tiny_kernel)
};

// The device gives `kernels`, which the host replaces by `layers` before the visit is stored.
struct Observation {
  LayerPass pass;
  std::optional<KernelShares> kernels;
  std::vector<Layer> layers;
  double latency_ms = 0;  // The layers' times are those in a call of this length.
  std::optional<Roofs> roofs;
  LayerDiff diff;                    // Only a point with a baseline has this.
  std::vector<KernelShares> stages;  // A pipeline has these in place of its own kernels.

  INFERMETER_JSON_FIELDS(Observation, pass, kernels, layers, latency_ms, roofs, diff, stages)
};

inline bool is_only_where_changed(const Method& method) {
  return method.passes.at(name) == where_changed;
}

inline bool profiles_briefly(const Method& method) {
  return method.passes.at(name) == brief_profile;
}

void summarise(const Json& observations, Record& record);

}  // namespace infermeter::profile_pass
