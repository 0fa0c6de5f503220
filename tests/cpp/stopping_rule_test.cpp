#include "scripted/gate_trials.hpp"
#include "support.hpp"

namespace infermeter::scripted {
namespace {

const Method quick_method{.is_quick = true, .stops_when_gates_clear = true};

Script launches_within(double noise, double ms, std::uint64_t seed) {
  Script script = noisy_script(ms, {.between_launches = noise}, seed);
  script.load_ms = 20;
  return script;
}

TEST(Stopping, APlainRunTakesUnderASecondAndAskedForNoTolerance) {
  const Outcome plain = measure_scripts({launches_within(0.05, 2, 1)}, quick_method);
  EXPECT_NEAR(plain.elapsed_s, 0.85, 0.1);
  EXPECT_FALSE(has_warning(plain.records[0], "not_converged"));
  const Outcome asked = measure_scripts({launches_within(0.05, 2, 1)});
  EXPECT_GT(asked.elapsed_s, 2.7);
  EXPECT_TRUE(has_warning(asked.records[0], "not_converged"));
}

TEST(Stopping, AComparisonGoesOnOnlyWhileItIsUnsure) {
  const auto seconds_for = [](double ms) {
    return measure_scripts({launches_within(0.04, 2, 1), launches_within(0.04, ms, 2)},
                           quick_method)
        .elapsed_s;
  };
  EXPECT_LT(seconds_for(2.6), 1.2);
  EXPECT_GT(seconds_for(2), 5);
}

TEST(Stopping, AGateEndsOnceItIsClear) {
  const auto judged = [](const char* gate) {
    return judge_scripts({launches_within(0.01, 2, 1)}, {.limits = {Gate(gate)}}, {});
  };
  EXPECT_EQ(judged("median>3ms").outcome, stats::GateResult::passed);
  EXPECT_LT(judged("median>3ms").measured.elapsed_s, 0.5);
  EXPECT_EQ(judged("median>1ms").outcome, stats::GateResult::failed);
  EXPECT_LT(judged("median>1ms").measured.elapsed_s, 0.5);
  // A few launches may have missed the slow calls that a mean depends on.
  EXPECT_GE(judged("mean>3ms").measured.records[0].latency_ms.value().launches, 6);
}

TEST(Stopping, ASustainedRunKeepsTheLaunchesThatItsBoundsRestOn) {
  const Judged judged =
      judge_scripts({launches_within(0.03, 2, 1)}, {.limits = {Gate("median>9ms")}},
                    {.passes = {{"sustain_s", 1}}});
  EXPECT_GE(judged.measured.records[0].latency_ms.value().launches, 6);
}

TEST(Stopping, ALimitWithinTheWanderIsNotBlamedOnTheBudget) {
  const Judged judged =
      judge_scripts({launches_within(0.002, 2, 1)}, {.limits = {Gate("median>2.06ms")}}, {});
  EXPECT_EQ(judged.outcome, stats::GateResult::undecided);
  EXPECT_THAT(judged.complaints, HasSubstr("may wander"));
}

// One look at 95% would give a verdict in 5 of 100, and such a look after every round in far more.
TEST(Stopping, LookingEarlyKeepsTheErrorRateOfAGateAtItsLimit) {
  int verdicts = 0;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    const Judged judged = judge_scripts(
        {launches_within(0.03, 20, 2 * seed), launches_within(0.03, 21, 2 * seed + 1)},
        {.allowances = {Allowance::of_slowdown(0.05)}}, {});
    verdicts += judged.outcome == stats::GateResult::undecided ? 0 : 1;
  }
  EXPECT_LE(verdicts, 9);
}

}  // namespace
}  // namespace infermeter::scripted
