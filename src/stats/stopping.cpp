#include "stats/stopping.hpp"

#include <algorithm>

namespace infermeter::stats {
namespace {

// Launches differ more than the samples within one, so many short rounds beat a few long ones.
constexpr int planned_rounds = 18;
// A long budget buys more rounds, not longer ones, and so can also end early.
constexpr Duration longest_planned_round = std::chrono::milliseconds(500);

}  // namespace

bool has_converged(int rounds, double relative_half_width, double tolerance) {
  return rounds >= fewest_rounds_to_converge && relative_half_width <= tolerance;
}

bool should_stop(const Progress& evidence, Duration budget) {
  if (evidence.rounds < fewest_rounds || !evidence.enough_samples) return false;
  return evidence.is_answered || evidence.elapsed + evidence.next_round > budget;
}

Duration sampling_time(Duration budget, Duration overhead) {
  const Duration planned = std::min(budget / planned_rounds, longest_planned_round) - overhead;
  // A costly launch deserves samples in proportion, while enough rounds to converge still fit.
  const Duration affordable = budget / (fewest_rounds_to_converge + 1) - overhead;
  return std::max({planned, std::min(overhead, affordable), overhead / 10});
}

}  // namespace infermeter::stats
