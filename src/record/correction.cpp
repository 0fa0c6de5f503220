#include "record/correction.hpp"

#include <algorithm>
#include <cmath>

#include "stats/descriptive.hpp"
#include "stats/interval.hpp"

namespace infermeter {
namespace {

// A model follows the clock rate wholly, and about this share of what else slows the compute probe.
constexpr double compute_weight = 0.65;
// The memory probe varies by up to this factor between calm moments.
constexpr double calm_memory_factor = 1.25;

// Before format 4, rounds had a reference network's time and not the probes'.
bool is_screened(const Round& round) { return round.reference_ms && round.calm_ms; }

// A network is disturbed much as its reference is, so each round gives a ratio of its own.
Correction by_reference(std::span<const Round> rounds, double memory_probe_ms) {
  std::vector<double> ratios;
  std::vector<double> references_ms;
  for (const Round& round : rounds) {
    if (!is_screened(round)) continue;
    ratios.push_back(round.calm_ms.value().call / round.reference_ms.value());
    references_ms.push_back(*round.reference_ms);
  }
  return {ratios.size() > 1 ? stats::ratio_interval(ratios).estimate : ratios.at(0),
          stats::median(references_ms), memory_probe_ms};
}

}  // namespace

bool has_reference(std::span<const Round> rounds) {
  return std::ranges::any_of(rounds, is_screened);
}

// A disturbance slows each model by another factor, so it is better left out than divided out. The
// calls and the probes each count at their fastest, which is the machine's calmest moment.
std::optional<Correction> correction_of(std::span<const Round> rounds) {
  std::optional<CalmTimes> calm;
  for (const Round& round : rounds) {
    if (round.calm_ms) (calm ? *calm : calm.emplace(*round.calm_ms)).lower_to(*round.calm_ms);
  }
  if (!calm) return std::nullopt;
  if (has_reference(rounds)) return by_reference(rounds, calm->memory_probe);
  const double probe_ms = std::pow(calm->compute_probe, compute_weight) *
                          std::pow(calm->clock_probe, 1 - compute_weight);
  return Correction{calm->call / probe_ms, probe_ms, calm->memory_probe};
}

double memory_slowdown(double memory_probe_ms, double usual_ms) {
  return memory_probe_ms > calm_memory_factor * usual_ms ? memory_probe_ms / usual_ms : 1;
}

}  // namespace infermeter
