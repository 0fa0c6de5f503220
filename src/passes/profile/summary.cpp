#include <cmath>

#include "base/units.hpp"
#include "passes/profile/profile.hpp"

namespace infermeter::profile_pass {
namespace {

constexpr double notable_remainder = 0.1;

void diagnose_layers(Record& record) {
  const double latency = record.latency_ms.value().median;
  const double rest = record.unattributed_ms.value();
  if (std::fabs(rest) > notable_remainder * latency) {
    warn(record.warnings, "unattributed", "The layers add up to {} of the latency: {}.{}",
         format_percent(1 - rest / latency),
         rest > 0
             ? "the rest is outside the kernels"
             : "they are too short for the profiler, or it slows them by more than was taken off",
         record.requested.generates() ? "" : " Compare with --isolated.");
  }
  double in_blocks = 0;
  double unmapped = 0;
  for (const Layer& layer : record.layers.value()) {
    if (layer.kind == "block") in_blocks += layer.share.value();
    if (layer.kind == "unmapped") unmapped += layer.share.value();
  }
  if (in_blocks > notable_remainder) {
    warn(record.warnings, "opaque_block",
         "{} runs its part as one block, and its profiler does not look inside. Split that with "
         "--isolated.",
         record.device);
  }
  if (unmapped > notable_remainder / 10) {
    warn(record.warnings, "unmapped_kernels",
         "Kernels with {} of the time could not be tied to the model's nodes, and keep the "
         "runtime's names. Use --isolated.",
         format_percent(unmapped));
  }
}

}  // namespace

// A layer was measured as a share of the clean latency, and stays that share as visits are added.
void summarise(const Json& observations, Record& record) {
  Observation seen = observations.back();
  if (seen.kernels) return;
  const double factor = record.latency_ms.value().median / seen.latency_ms;
  for (Layer& layer : seen.layers) {
    for (std::optional<double>* figure : {&layer.ms, &layer.ci_low, &layer.ci_high})
      figure->value() *= factor;
  }
  record.layers = std::move(seen.layers);
  record.layer_pass = seen.pass;
  if (!seen.pass.event_cost_us)
    record.missing["layer_pass.event_cost_us"] = "the calibration does not apply to this device";
  if (seen.roofs) {
    Roofs& roofs = *seen.roofs;
    for (double* rate : {&roofs.gmac_per_s, &roofs.cache_gb_per_s, &roofs.memory_gb_per_s})
      *rate /= factor;
    if (roofs.int8_gmac_per_s) *roofs.int8_gmac_per_s /= factor;
    roofs.kernel_us *= factor;
    record.sections[roofs_section] = roofs;
  } else {
    record.missing["layers.bound"] = record.requested.generates()
                                         ? "a prompt and a token meet different roofs"
                                         : "no roofs were measured on this device";
  }
  if (!seen.diff.empty())
    record.sections[layer_diff_section] = seen.diff;
  else if (record.versus_baseline)
    record.missing[layer_diff_section] = "it or its baseline has no layers";
  reconcile_layers(record);
  diagnose_layers(record);
}

}  // namespace infermeter::profile_pass
