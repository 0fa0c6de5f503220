// Coverage and warning rates of the real method, on seeded scripted backends.

#include <fmt/core.h>

#include "scripted/scripted_bench.hpp"

int main() {
  using infermeter::scripted::simulate_runs;
  constexpr int trials = 1000;
  bool met = true;
  fmt::print("launch noise  coverage  half-width  converged  noise warnings  10% drift warned\n");
  for (const double noise : {0.0, 0.005, 0.01, 0.02, 0.03, 0.05}) {
    const auto quiet = simulate_runs({.between_launches = noise}, trials);
    const auto drifting = simulate_runs({.between_launches = noise, .drift = 0.1}, trials);
    const bool missed =
        quiet.covered < 0.92 || quiet.warned_of_noise > 0.1 || drifting.warned_of_drift < 0.9;
    fmt::print("{:>11.1f}% {:>8.1f}% {:>10.2f}% {:>9.1f}% {:>14.1f}% {:>16.1f}%{}\n", noise * 100,
               quiet.covered * 100, quiet.mean_half_width * 100, quiet.converged * 100,
               quiet.warned_of_noise * 100, drifting.warned_of_drift * 100,
               missed ? "  MISSED" : "");
    met = met && !missed;
  }
  return met ? 0 : 1;
}
