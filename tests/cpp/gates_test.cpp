#include "base/random.hpp"
#include "scripted/gate_trials.hpp"
#include "stats/tail.hpp"
#include "support.hpp"

namespace infermeter::scripted {
namespace {

using namespace std::chrono_literals;
using stats::GateResult;

Gates fail_if(const std::string& budget) { return {.limits = {Gate(budget)}}; }

Script taking(double ms, double load_ms = 50) {
  return {[ms](const Call&) { return ms; }, load_ms};
}

TEST(Tail, IndependentCallsHaveClopperAndPearsonsBounds) {
  const stats::Interval share = stats::share_interval({{100, 5}});
  EXPECT_NEAR(share.low, 0.01643, 1e-5);
  EXPECT_NEAR(share.high, 0.11283, 1e-5);
  EXPECT_EQ(stats::calls_to_bound(0.01), 368);
}

TEST(Tail, BurstsAndUnevenLaunchesWidenTheBounds) {
  const double even = stats::share_interval({{100, 5}, {100, 5}, {100, 5}}).high;
  EXPECT_GT(stats::share_interval({{100, 5}, {100, 5}, {100, 5}}, 5).high, 1.5 * even);
  EXPECT_GT(stats::share_interval({{100, 15}, {100, 0}, {100, 0}}).high, 3 * even);
}

TEST(Tail, BoundsHoldTheTruePercentile) {
  int held = 0;
  for (int seed = 0; seed < 100; ++seed) {
    Random random(seed);
    std::vector<std::vector<double>> launches(6, std::vector<double>(50));
    for (auto& launch : launches) std::ranges::generate(launch, [&] { return random.uniform(); });
    const auto [low, high] = stats::quantile_bounds(launches, 0.9);
    held += low.value() <= 0.9 && 0.9 <= high.value() && *high - *low < 0.25 ? 1 : 0;
    EXPECT_FALSE(stats::quantile_bounds(launches, 0.99).high);
  }
  EXPECT_GE(held, 95);
}

TEST(Run, ExtremesAndTheMeanAreOfAllCallsAndNotOfTheSamples) {
  const Script one_stall{[](const Call& call) {
    if (call.launch != 1) return 0.01;
    return call.index == 5000 ? 9 : call.index == 5003 ? 0.002 : 0.01;
  }};
  const Latency latency = measure_scripts({one_stall}).records[0].latency_ms.value();
  EXPECT_EQ(latency.max, 9);
  EXPECT_EQ(latency.min, 0.002);
  EXPECT_NEAR(latency.mean, 0.01015, 0.00005);
}

TEST(Gates, ASlowModelIsUnsureWithoutAGateAndGetsThreeLaunchesWithOne) {
  const std::vector pair{taking(2, 20'000), taking(3, 20'000)};
  EXPECT_EQ(measure_scripts(pair).records[1].versus_baseline.value().verdict, "unsure");
  const Judged gated = judge_scripts(pair, {.allowances = {Allowance::of_slowdown(0.05)}});
  EXPECT_EQ(gated.measured.records[1].latency_ms.value().launches, 3);
  EXPECT_EQ(gated.outcome, GateResult::failed);
}

TEST(Gates, APercentileIsSampledUntilItIsDecided) {
  const Judged clear = judge_scripts({taking(20)}, fail_if("p99>33ms"));
  EXPECT_EQ(clear.outcome, GateResult::passed);
  EXPECT_GE(clear.measured.records[0].latency_ms.value().samples, 2000);

  const Script at_the_limit{
      [calls = 0](const Call&) mutable { return ++calls % 100 == 0 ? 40 : 2; }};
  const Judged close = judge_scripts({at_the_limit}, fail_if("p99>33ms"), {.budget = 1s});
  EXPECT_EQ(close.outcome, GateResult::undecided);
  EXPECT_NEAR(close.measured.elapsed_s, 20, 1);
}

TEST(Gates, APaceTooSlowForAPercentileIsUndecidedAtOnce) {
  const Judged judged = judge_scripts({taking(2)}, fail_if("p99>33ms"), {.pace = 1s});
  EXPECT_THAT(judged.complaints, HasSubstr("at its pace, 15 calls are too few"));
  EXPECT_LT(judged.measured.elapsed_s, 30);
}

TEST(Gates, NoMissedFrameMeansNoneOfThoseThatRan) {
  EXPECT_EQ(judge_scripts({taking(2)}, fail_if("missed>0%"), {.pace = 10ms}).outcome,
            GateResult::passed);
  EXPECT_EQ(judge_scripts({taking(11)}, fail_if("missed>0"), {.pace = 10ms}).outcome,
            GateResult::failed);
  EXPECT_THROW(judge_scripts({taking(2)}, fail_if("missed>1%")), BadInput);
}

TEST(Gates, APassThatFailsCostsOnlyItsFiguresAndLeavesTheGateUndecided) {
  const Script fails_when_paced{[](const Call& call) {
    return call.index > 0 && call.idle_ms > 5 ? throw Failure("broken") : 2;
  }};
  const Judged judged = judge_scripts({fails_when_paced}, fail_if("median>1s"), {.pace = 33ms});
  const Record& record = judged.measured.records[0];
  EXPECT_EQ(record.latency_ms.value().median, 2);
  EXPECT_FALSE(record.section<Pacing>("pace"));
  EXPECT_EQ(record.failed_passes.at("pace"), "broken");
  EXPECT_EQ(judged.outcome, GateResult::undecided);
  EXPECT_THAT(judged.complaints, HasSubstr("broken"));
}

// The benchmark `gates` has the rates over many more trials.
TEST(Gates, NoKindIsWrongAboutAClearCase) {
  for (const GateCase& trial : gate_cases()) {
    for (const bool is_past : {false, true})
      EXPECT_EQ(simulate_gate(trial, is_past, 1).wrong, 0) << trial.name << is_past;
  }
}

}  // namespace
}  // namespace infermeter::scripted
