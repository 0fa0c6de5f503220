#include "record/correction.hpp"

#include <algorithm>
#include <cmath>

namespace infermeter {
namespace {

// A model follows the clock rate wholly, and about this share of what else slows the compute probe.
constexpr double compute_weight = 0.65;
// The memory probe varies by up to this factor between calm moments.
constexpr double calm_memory_factor = 1.25;

}  // namespace

// A disturbance slows each model by another factor, so it is better left out than divided out. The
// calls and the probes each count at their fastest, which is the machine's calmest moment.
std::optional<Correction> correction_of(std::span<const Round> rounds) {
  std::optional<CalmTimes> calm;
  for (const Round& round : rounds) {
    if (round.calm_ms) (calm ? *calm : calm.emplace(*round.calm_ms)).lower_to(*round.calm_ms);
  }
  if (!calm) return std::nullopt;
  const double probe_ms = std::pow(calm->compute_probe, compute_weight) *
                          std::pow(calm->clock_probe, 1 - compute_weight);
  return Correction{calm->call / probe_ms, probe_ms, calm->memory_probe};
}

double memory_slowdown(double memory_probe_ms, double usual_ms) {
  return memory_probe_ms > calm_memory_factor * usual_ms ? memory_probe_ms / usual_ms : 1;
}

}  // namespace infermeter
