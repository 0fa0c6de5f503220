#include "scripted/gate_trials.hpp"

#include "base/random.hpp"
#include "record/history.hpp"

namespace infermeter::scripted {
namespace {

using namespace std::chrono_literals;
using Scripts = std::vector<Script>;

constexpr Noise usual_noise{.between_launches = 0.03};
constexpr Duration frame = 33ms;

// A level is clearly on one side of its limit at 10% from it, and a share at half or twice it.
double level_for(double limit, bool is_past) { return limit * (is_past ? 1.1 : 0.9); }
double share_for(double limit, bool is_past) { return limit * (is_past ? 2 : 0.5); }

Script scaled(Script script, std::function<double(const Call&)> factor) {
  script.call_ms = [usual = script.call_ms, factor = std::move(factor)](const Call& call) {
    return usual(call) * factor(call);
  };
  return script;
}

// So large a share of the calls is `slowdown` times slower, in bursts of that length.
std::function<double(const Call&)> bursts(double share, int length, double slowdown,
                                          std::uint64_t seed) {
  return [=, random = Random(seed, 1000), left = 0](const Call& /*call*/) mutable {
    if (left == 0 && random.uniform() < share / (length * (1 - share) + share)) left = length;
    if (left == 0) return 1.0;
    --left;
    return slowdown;
  };
}

std::function<double(const Call&)> only_when_paced(std::function<double(const Call&)> factor) {
  return [factor = std::move(factor)](const Call& call) {
    return call.idle_ms > 5 ? factor(call) : 1;
  };
}

Script slow_to_load(Script script) {
  script.load_ms = 20'000;
  return script;
}

GateCase budget_case(std::string name, const std::string& budget, const Method& method,
                     std::function<Script(bool, std::uint64_t)> script) {
  return {std::move(name) + ": " + budget,
          {.limits = {Gate(budget)}},
          method,
          [script = std::move(script)](bool is_past, std::uint64_t seed) {
            return Scripts{script(is_past, seed)};
          }};
}

GateCase tail_case(std::string name, const std::string& budget, double ms, double share,
                   int burst) {
  return budget_case(std::move(name), budget, {}, [=](bool is_past, std::uint64_t seed) {
    return scaled(noisy_script(ms, usual_noise, seed),
                  bursts(share_for(share, is_past), burst, 3, seed));
  });
}

// The new model is unchanged, or 15% slower in the way that `change` says.
GateCase slowdown_case(std::string name, const Method& method, double ms,
                       std::function<Script(Script, double)> change) {
  return {std::move(name) + ": over 5% slower",
          {.allowances = {Allowance::of_slowdown(0.05)}},
          method,
          [=, change = std::move(change)](bool is_past, std::uint64_t seed) {
            return Scripts{change(noisy_script(ms, usual_noise, 2 * seed), 1),
                           change(noisy_script(ms, usual_noise, 2 * seed + 1), is_past ? 1.15 : 1)};
          }};
}

Script always(Script script, double factor) {
  return scaled(std::move(script), [=](const Call& /*call*/) { return factor; });
}

Script when_paced(Script script, double factor) {
  return scaled(std::move(script), only_when_paced([=](const Call& /*call*/) { return factor; }));
}

// No launch but a sustained one makes so many calls.
Script when_sustained(Script script, double factor) {
  return scaled(std::move(script),
                [=](const Call& call) { return call.index > 1000 ? factor : 1; });
}

std::vector<GateCase> level_cases() {
  const auto plain = [](bool is_past, std::uint64_t seed) {
    return noisy_script(level_for(2, is_past), usual_noise, seed);
  };
  return {
      budget_case("steady", "median>2ms", {}, plain),
      budget_case("steady", "throughput<500/s", {}, plain),
      budget_case("a stall in 50 calls", "mean>2.8ms", {},
                  [=](bool is_past, std::uint64_t seed) {
                    return scaled(plain(is_past, seed), bursts(0.02, 1, 21, seed));
                  }),
      budget_case("20 s to load", "median>500ms", {},
                  [](bool is_past, std::uint64_t seed) {
                    return slow_to_load(noisy_script(level_for(500, is_past), usual_noise, seed));
                  }),
      budget_case("slower at 30 Hz", "median>4ms", {.pace = frame},
                  [](bool is_past, std::uint64_t seed) {
                    return when_paced(noisy_script(2, usual_noise, seed), level_for(2, is_past));
                  }),
      budget_case("slower when sustained", "median>4ms", {.passes = {{"sustain_s", 10}}},
                  [](bool is_past, std::uint64_t seed) {
                    return when_sustained(noisy_script(2, usual_noise, seed),
                                          level_for(2, is_past));
                  })};
}

std::vector<GateCase> tail_cases() {
  const auto paced_bursts = [](double share, double slowdown) {
    return [=](bool is_past, std::uint64_t seed) {
      return scaled(noisy_script(2, usual_noise, seed),
                    only_when_paced(bursts(share_for(share, is_past), 3, slowdown, seed)));
    };
  };
  return {tail_case("lone slow calls", "p90>4ms", 2, 0.1, 1),
          tail_case("lone slow calls", "p99>4ms", 2, 0.01, 1),
          tail_case("bursts of 10", "p90>4ms", 2, 0.1, 10),
          tail_case("bursts of 10", "p99>4ms", 2, 0.01, 10),
          tail_case("bursts of 10, 20 ms a call", "p99>40ms", 20, 0.01, 10),
          tail_case("bursts of 2, 200 ms a call", "p99>400ms", 200, 0.01, 2),
          budget_case("slow launches", "p90>4ms", {},
                      [](bool is_past, std::uint64_t seed) {
                        return scaled(noisy_script(2, usual_noise, seed), [=](const Call& call) {
                          const float draw = Random(seed, 2000 + call.launch).uniform();
                          return draw < share_for(0.1, is_past) ? 3 : 1;
                        });
                      }),
          budget_case("bursts of 3 at 30 Hz", "p99>4ms", {.pace = frame}, paced_bursts(0.01, 3)),
          budget_case("late frames at 30 Hz", "missed>5%", {.pace = frame},
                      [](bool is_past, std::uint64_t seed) {
                        // A late call ends before the frame after next, so no frame is dropped.
                        return scaled(noisy_script(2, usual_noise, seed),
                                      bursts(share_for(0.05, is_past), 1, 20, seed));
                      })};
}

}  // namespace

std::vector<GateCase> gate_cases() {
  std::vector<GateCase> cases = level_cases();
  for (GateCase& tail : tail_cases()) cases.push_back(std::move(tail));
  cases.push_back(slowdown_case("steady", {}, 2, always));
  cases.push_back(slowdown_case("20 s to load", {}, 500, [](Script script, double factor) {
    return slow_to_load(always(std::move(script), factor));
  }));
  cases.push_back(slowdown_case("at 30 Hz", {.pace = frame}, 2, when_paced));
  cases.push_back(slowdown_case("sustained", {.passes = {{"sustain_s", 10}}}, 2, when_sustained));
  return cases;
}

GateRates simulate_gate(const GateCase& trial, bool is_past, int trials) {
  int wrong = 0;
  int undecided = 0;
  for (int seed = 0; seed < trials; ++seed) {
    const stats::GateResult outcome =
        judge_scripts(trial.scripts(is_past, seed), trial.gates, trial.method).outcome;
    wrong += outcome == (is_past ? stats::GateResult::passed : stats::GateResult::failed) ? 1 : 0;
    undecided += outcome == stats::GateResult::undecided ? 1 : 0;
  }
  return {static_cast<double>(wrong) / trials, static_cast<double>(undecided) / trials};
}

Judged judge_scripts(const std::vector<Script>& scripts, Gates gates, Method method) {
  gates.is_comparison = scripts.size() > 1;
  gates.old_points = gates.is_comparison ? 1 : 0;
  gates.ask_of(method);
  // These are as a command sets them, and the store is a new one.
  method.stops_when_gates_clear = true;
  method.is_quick = method.budget == Method{}.budget;
  Judged judged{.measured = measure_scripts(scripts, method)};
  for (Record& record : judged.measured.records) apply_history(record, {});
  judged.outcome = gates.judge(judged.measured.records, judged.complaints);
  return judged;
}

}  // namespace infermeter::scripted
