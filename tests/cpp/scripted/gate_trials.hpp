#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analysis/gates.hpp"
#include "scripted/scripted_bench.hpp"

// The real method and the real gates, on scripted models whose true figures are known.
namespace infermeter::scripted {

struct GateCase {
  std::string name;
  Gates gates;
  Method method;
  // The models of one trial. The last is clearly past the limit, or else clearly inside it.
  std::function<std::vector<Script>(bool is_past, std::uint64_t seed)> scripts;
};

std::vector<GateCase> gate_cases();

// Shares of the trials.
struct GateRates {
  double wrong = 0;
  double undecided = 0;
};

// The trials have the seeds 0 to `trials` - 1.
GateRates simulate_gate(const GateCase& trial, bool is_past, int trials);

struct Judged {
  stats::GateResult outcome = stats::GateResult::passed;
  std::string complaints;
  Outcome measured;
};

Judged judge_scripts(const std::vector<Script>& scripts, Gates gates, Method method = {});

}  // namespace infermeter::scripted
