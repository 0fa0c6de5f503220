// How often each kind of gate is wrong, on seeded scripted models.

#include <cstdio>

#include <fmt/core.h>

#include "scripted/gate_trials.hpp"

int main(int count, char** arguments) {
  using namespace infermeter::scripted;
  constexpr double most_wrong = 0.05;
  const int trials = count > 1 ? std::stoi(arguments[1]) : 400;
  bool met = true;
  fmt::print("{:<46} past: passed, undecided   inside: failed, undecided\n", "gate");
  for (const GateCase& trial : gate_cases()) {
    const GateRates past = simulate_gate(trial, true, trials);
    const GateRates inside = simulate_gate(trial, false, trials);
    const bool missed = std::max(past.wrong, inside.wrong) > most_wrong;
    fmt::print("{:<46} {:>11.1f}% {:>9.1f}% {:>15.1f}% {:>9.1f}%{}\n", trial.name, past.wrong * 100,
               past.undecided * 100, inside.wrong * 100, inside.undecided * 100,
               missed ? "  MISSED" : "");
    std::fflush(stdout);
    met = met && !missed;
  }
  return met ? 0 : 1;
}
