#include "scripted/scripted_bench.hpp"
#include "support.hpp"

namespace infermeter::scripted {
namespace {

using namespace std::chrono_literals;

Script steady(double ms, double load_ms = 50) {
  return {[ms](const Call&) { return ms; }, load_ms};
}

Record run_one(const Script& script, const Method& method = {}) {
  return measure_scripts({script}, method).records.at(0);
}

TEST(Run, GivesExactFiguresAndStopsAtSixLaunches) {
  const Outcome outcome =
      measure_scripts({{[](const Call& call) { return call.index == 0 ? 9 : 2; }}});
  const Record& record = outcome.records.at(0);
  const Latency latency = record.latency_ms.value();
  EXPECT_EQ(latency.median, 2);
  EXPECT_EQ(latency.ci_low, 2);
  EXPECT_EQ(latency.max, 2);
  EXPECT_EQ(latency.launches, 6);
  EXPECT_EQ(latency.interval_from, "launches");
  EXPECT_EQ(latency.samples, std::ssize(samples_ms(record)));
  EXPECT_EQ(record.load_ms, 50);
  EXPECT_EQ(record.first_run_ms, 9);
  EXPECT_EQ(record.cpu_ms, 2);
  EXPECT_EQ(record.throughput_per_s, 500);
  EXPECT_EQ(record.transfer_ms.value().output, 0.125);
  EXPECT_TRUE(record.converged);
  EXPECT_TRUE(record.warnings.empty());
  EXPECT_THAT(record.unverified, ElementsAre("device", "precision", "threads"));
  EXPECT_LT(outcome.elapsed_s, 1.2);
}

TEST(Run, KeepsItsFiguresAndItsBudgetWhenLaunchesDisagree) {
  const Outcome outcome =
      measure_scripts({{[](const Call& call) { return call.launch % 2 == 0 ? 2 : 3; }}});
  const Record& record = outcome.records.at(0);
  EXPECT_EQ(record.status, Status::ok);
  EXPECT_EQ(record.latency_ms.value().ci_low, 2);
  EXPECT_EQ(record.latency_ms.value().ci_high, 3);
  EXPECT_FALSE(record.converged);
  EXPECT_TRUE(has_warning(record, "noisy"));
  EXPECT_TRUE(has_warning(record, "not_converged"));
  EXPECT_NEAR(outcome.elapsed_s, 2.9, 0.12);
}

TEST(Run, OneDisturbedLaunchDoesNotMoveTheMedian) {
  const Record record = run_one({[](const Call& call) { return call.launch == 1 ? 20 : 2; }});
  EXPECT_EQ(record.latency_ms.value().median, 2);
  EXPECT_EQ(record.latency_ms.value().ci_high, 2);
  EXPECT_EQ(record.latency_ms.value().max, 20);
}

TEST(Run, WarmsUpUntilTheLevelIsSteady) {
  const Record record = run_one(
      {[](const Call& call) { return 2 + 2 * std::exp(-0.05 * static_cast<double>(call.index)); }});
  EXPECT_NEAR(record.latency_ms.value().median, 2, 0.005);
  EXPECT_FALSE(has_warning(record, "not_steady"));
}

TEST(Run, WarnsOfALevelThatKeepsMoving) {
  for (const double rate : {-0.1, 0.1}) {
    const Record record =
        run_one({[=](const Call& call) { return 2 * std::pow(call.index + 1, rate); }});
    EXPECT_TRUE(has_warning(record, "not_steady")) << rate;
  }
}

TEST(Run, StretchesTheBudgetToThreeLaunches) {
  const Outcome outcome = measure_scripts({steady(350, 1900)});
  EXPECT_EQ(outcome.records[0].latency_ms.value().launches, 3);
  EXPECT_EQ(outcome.records[0].latency_ms.value().interval_from, "launches");
  EXPECT_FALSE(outcome.records[0].converged);
  EXPECT_LT(outcome.elapsed_s, 10);
}

TEST(Run, TakesBlocksOfOneLaunchWhereMoreAreTooDear) {
  const Outcome outcome = measure_scripts({steady(2, 20'000)});
  const Record& record = outcome.records[0];
  EXPECT_EQ(record.latency_ms.value().launches, 1);
  EXPECT_EQ(record.latency_ms.value().interval_from, "blocks");
  EXPECT_GT(record.rounds.back().start_s - record.rounds.front().start_s, 2.5);
  EXPECT_FALSE(record.converged);
  EXPECT_TRUE(has_warning(record, "few_launches"));
  EXPECT_LT(outcome.elapsed_s, 23.2);
  EXPECT_EQ(run_one(steady(2, 20'000), {.budget = 41s}).latency_ms.value().launches, 3);
}

TEST(Run, APercentileWithTooFewSamplesIsMissing) {
  const Record few = run_one(steady(20));
  EXPECT_EQ(few.latency_ms.value().p90, 20);
  EXPECT_EQ(few.latency_ms.value().p99, std::nullopt);
  EXPECT_THAT(few.missing.at("latency_ms.p99"), HasSubstr("--min-samples 200"));

  const Record many = run_one(steady(20), {.budget = 100ms, .min_samples = 200});
  EXPECT_GE(many.latency_ms.value().samples, 200);
  EXPECT_EQ(many.latency_ms.value().p99, 20);
}

TEST(Run, SamplesThatWereAskedForAreNotThinnedAway) {
  const Outcome outcome = measure_scripts({steady(0.01)}, {.budget = 1s, .min_samples = 60'000});
  EXPECT_GE(outcome.records[0].latency_ms.value().samples, 60'000);
  EXPECT_LT(outcome.elapsed_s, 1.3);
}

TEST(Run, ThinningKeepsTheShareOfPeriodicSlowCalls) {
  const Record record =
      run_one({[](const Call& call) { return call.index % 4 == 0 ? 0.05 : 0.01; }});
  EXPECT_EQ(record.latency_ms.value().median, 0.01);
  EXPECT_NEAR(record.latency_ms.value().mean, 0.02, 0.001);
  EXPECT_LE(record.latency_ms.value().samples, 6000);
}

TEST(Run, AFailureInALaterLaunchLeavesNoFigures) {
  const Record record = run_one(
      {[](const Call& call) { return call.launch < 2 ? 2 : throw Failure("broken\nbadly"); }});
  EXPECT_EQ(record.status, Status::failed);
  EXPECT_EQ(record.error, "broken badly");
  EXPECT_FALSE(record.latency_ms || record.load_ms || record.throughput_per_s || record.memory_mb);
}

TEST(Run, IntervalsCoverTheTruthAndDriftIsNamed) {
  const Rates quiet = simulate_runs({.between_launches = 0.02}, 100);
  EXPECT_GE(quiet.covered, 0.92);
  EXPECT_LE(quiet.warned_of_noise, 0.10);
  EXPECT_GE(simulate_runs({.between_launches = 0.02, .drift = 0.1}, 50).warned_of_drift, 0.9);
}

TEST(Compare, GivesEachRatioToTheFirst) {
  const Outcome outcome = measure_scripts({steady(2), steady(2.1), steady(1), steady(2.01)});
  const std::vector<Record>& records = outcome.records;
  EXPECT_FALSE(records[0].versus_baseline);
  EXPECT_NEAR(records[1].versus_baseline.value().ratio, 1.05, 1e-9);
  EXPECT_EQ(records[1].versus_baseline.value().verdict, "slower");
  EXPECT_EQ(records[2].versus_baseline.value().verdict, "faster");
  EXPECT_EQ(records[3].versus_baseline.value().verdict, "same");
  EXPECT_EQ(outcome.most_awake, 1);
}

TEST(Compare, AMachineThatWarmsUpFavoursNoSide) {
  const Script warming{[](const Call& call) { return 2 * (1 + 0.2 * call.now_s); }};
  const Record record = measure_scripts({warming, warming}).records[1];
  EXPECT_NEAR(record.versus_baseline.value().ratio, 1, 0.0005);
  EXPECT_EQ(record.versus_baseline.value().verdict, "same");
  EXPECT_TRUE(has_warning(record, "drift"));
}

TEST(Compare, DiscardsTheFirstCallAfterASwitch) {
  const Script cold_caches{[](const Call& call) { return call.after_switch ? 30 : 10; }};
  EXPECT_EQ(measure_scripts({steady(10), cold_caches}).records[1].latency_ms.value().max, 10);
}

TEST(Compare, OneSideFailingSparesTheOthers) {
  const Script failing{
      [](const Call& call) { return call.index < 30 ? 2 : throw Failure("broken"); }};
  const std::vector<Record> rival = measure_scripts({steady(2), failing, steady(4)}).records;
  EXPECT_EQ(rival[1].status, Status::failed);
  EXPECT_NEAR(rival[2].versus_baseline.value().ratio, 2, 1e-9);

  const std::vector<Record> baseline = measure_scripts({failing, steady(4)}).records;
  EXPECT_EQ(baseline[1].latency_ms.value().median, 4);
  EXPECT_FALSE(baseline[1].versus_baseline);
  EXPECT_EQ(baseline[1].missing.at("versus_baseline"), "the baseline failed");
}

}  // namespace
}  // namespace infermeter::scripted
