#pragma once

#include <optional>
#include <span>
#include <vector>

// These tests take positive levels in the order of time.
namespace infermeter::stats {

// Returns the relative change over the series, if the levels move together by more than their
// scatter explains: a trend, a step or a slow wave. Independent levels raise it about 1 time in 20.
std::optional<double> detect_drift(std::span<const double> levels);

// Tells whether the newest level has stopped falling. Each level should cover twice the time of the
// one before, so that a slow decline still shows.
bool has_settled(std::span<const double> levels);

struct Slowdown {
  double burst = 0;
  double sustained = 0;              // It is the median of the last quarter.
  std::size_t burst_length = 0;      // `burst` is the median of this many first levels.
  std::optional<std::size_t> onset;  // The levels are slower from this one on, for good.
};

// Takes at least four positive levels, in the order of time.
Slowdown find_slowdown(const std::vector<double>& levels);

}  // namespace infermeter::stats
