#pragma once

#include "base/clock.hpp"

// When to stop sampling, and how to share a budget. A round is one launch of every subject.
namespace infermeter::stats {

constexpr int fewest_rounds = 3;
constexpr int fewest_rounds_to_converge = 6;
// Launches are taken to differ by less than this factor, where too few were made to tell.
constexpr double widest_launch_factor = 2;

struct Progress {
  int rounds = 0;
  bool is_answered = false;
  bool enough_samples = true;
  Duration elapsed{};
  Duration next_round{};  // What one more round is expected to take.
};

bool has_converged(int rounds, double relative_half_width, double tolerance);
bool should_stop(const Progress& evidence, Duration budget);

// How long a round should sample, once launching, loading and warm-up took `overhead`.
Duration sampling_time(Duration budget, Duration overhead);

}  // namespace infermeter::stats
