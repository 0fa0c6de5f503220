#include "record/history.hpp"

#include <cmath>

#include "base/lists.hpp"
#include "base/random.hpp"
#include "scripted/scripted_bench.hpp"
#include "stats/descriptive.hpp"
#include "store/store.hpp"
#include "support.hpp"

namespace infermeter::scripted {
namespace {

// A model of 2 ms, at a moment when it and the probes are slower by these factors.
Record run_at(int second, double slowdown, double probes_slowdown) {
  Record record =
      measure_scripts({{[=](const Call& /*call*/) { return 2 * slowdown; }}}, {.is_quick = true},
                      {.slowdown = [=](double /*any*/) { return probes_slowdown; }})
          .records[0];
  record.started_at =
      fmt::format("2026-01-01T{:02}:{:02}:{:02}Z", second / 3600, second / 60 % 60, second % 60);
  return record;
}

class Histories : public testing::Test {
 protected:
  Record keep(Record record) {
    apply_history(record, store.history_for(record));
    store.add({record});
    return record;
  }

  void keep_calm_runs(int count) {
    for (int i = 0; i < count; ++i) keep(run_at(60 * i, 1, 1));
  }

  TemporaryFolder folder;
  Store store = Store::open_for_writing(folder.path() / "results.db");
};

TEST_F(Histories, AnUnknownMachineIsTakenToWander) {
  const Record record = keep(run_at(0, 1, 1));
  const Latency& latency = record.latency_ms.value();
  EXPECT_NEAR(latency.ci_high, 2.156, 0.001);
  EXPECT_NEAR(latency.ci_low, 1.855, 0.001);
  EXPECT_EQ(latency.mean_high, latency.ci_high);
  EXPECT_EQ(latency.p90_low, latency.ci_low);
  EXPECT_EQ(record.speed.value().own_high, 2);
  EXPECT_FALSE(record.converged);
  EXPECT_NEAR(record.corrected_ms.value(), 2, 1e-9);
}

TEST_F(Histories, ASteadyMachineEarnsANarrowInterval) {
  keep_calm_runs(30);
  const Record record = keep(run_at(3600, 1, 1));
  EXPECT_LT(record.latency_ms.value().ci_high, 2.02);
  EXPECT_TRUE(record.converged);
  EXPECT_EQ(record.speed.value().history, 30);
  EXPECT_EQ(record.speed.value().history_s, 29 * 60);
}

TEST_F(Histories, MeasurementsOfOneSecondCountOnce) {
  for (int i = 0; i < 5; ++i) keep(run_at(0, 1, 1));
  EXPECT_EQ(keep(run_at(1, 1, 1)).speed.value().history, 1);
}

TEST_F(Histories, ASlowMomentIsCorrectedEvenForAnotherModel) {
  keep_calm_runs(10);
  Record other = run_at(3600, 4.5, 1.5);
  other.model.digest = "another";
  other = keep(other);
  EXPECT_EQ(other.latency_ms.value().median, 9);
  EXPECT_NEAR(other.corrected_ms.value(), 6, 1e-9);
  EXPECT_LE(other.latency_ms.value().ci_low, 6 + 1e-9);
}

TEST_F(Histories, AModelThatDoesNotFeelADisturbanceIsNotCorrectedBelowItsCalmRuns) {
  keep_calm_runs(5);
  EXPECT_NEAR(keep(run_at(3600, 1.05, 1.5)).corrected_ms.value(), 2, 1e-9);
}

TEST_F(Histories, RepeatsShowWhatTheProbesMiss) {
  keep_calm_runs(10);
  EXPECT_LE(keep(run_at(3600, 1.3, 1)).latency_ms.value().ci_low, 2);
}

TEST_F(Histories, SlowMemoryPutsAFigureInDoubtAndCorrectsNothing) {
  keep_calm_runs(10);
  Record other = run_at(3600, 1.4, 1);
  other.model.digest = "another";
  other.speed.value().memory_probe_ms.value() *= 1.5;
  other = keep(other);
  EXPECT_NEAR(other.corrected_ms.value(), 2.8, 1e-9);
  EXPECT_LT(other.speed.value().corrected_low, 2);
  EXPECT_LT(other.latency_ms.value().ci_low, 2);
}

TEST_F(Histories, OtherTagsHaveAScaleOfTheirOwn) {
  keep_calm_runs(10);
  Record tagged = run_at(3600, 1.5, 1.5);
  tagged.tags = {"fan off"};
  EXPECT_NEAR(keep(tagged).corrected_ms.value(), 3, 1e-9);
}

TEST_F(Histories, ARunsFiguresStayAsTheyWerePrinted) {
  const Record first = keep(run_at(0, 1.5, 1.5));
  keep_calm_runs(10);
  const Record stored = store.records(Store::Samples::omit).at(0);
  EXPECT_EQ(stored.corrected_ms, first.corrected_ms);
  EXPECT_EQ(stored.latency_ms.value().ci_low, first.latency_ms.value().ci_low);
}

// Each run has one level, so its launches agree, and only the history can tell of the rest.
TEST_F(Histories, IntervalsHoldTheLongRunMedianOfAWanderingMachine) {
  Random random(1);
  std::vector<Latency> runs;
  double wander = 0;
  for (int i = 0; i < 60; ++i) {
    wander = 0.6 * wander + 0.15 * (random.uniform() - 0.5);
    runs.push_back(keep(run_at(i, std::exp(wander), std::exp(wander / 2))).latency_ms.value());
  }
  const std::vector<double> medians = transformed(runs, &Latency::median);
  const double truth = stats::median(medians);
  EXPECT_GE(
      std::ranges::count_if(
          runs, [&](const Latency& run) { return run.ci_low <= truth && truth <= run.ci_high; }),
      56);
  EXPECT_LT(
      stats::median(transformed(runs, [](const Latency& run) { return run.ci_high - run.ci_low; })),
      6 * stats::standard_deviation(medians));
}

TEST(History, LearnsNothingFromLevelsWithoutProbesOrRepeats) {
  std::vector<PastLevel> levels{{"a", "2026-01-01T00:00:00Z", 1}, {"b", "2026-01-01T00:00:01Z", 2}};
  EXPECT_EQ(history_of(levels).moments, 0);
  levels.push_back({"a", "2026-01-01T00:00:02Z", 1.1});
  EXPECT_EQ(history_of(levels).moments, 2);
}

TEST(Correction, LeavesOutTheTimeSpentWaitingForACore) {
  const Record record = measure_scripts({{.call_ms = [](const Call& /*call*/) { return 5; },
                                          .preempted_ms = [](const Call& /*call*/) { return 4; }}})
                            .records[0];
  EXPECT_EQ(record.latency_ms.value().median, 9);
  EXPECT_NEAR(record.corrected_ms.value(), 5, 1e-9);
}

TEST(Correction, KeepsAWaitForTheCoreOutOfARatio) {
  const auto waiting = [](double ms) -> Script {
    return {.call_ms = [=](const Call& /*call*/) { return ms; },
            .preempted_ms = [](const Call& /*call*/) { return 4; }};
  };
  EXPECT_NEAR(measure_scripts({waiting(4), waiting(8)}).records[1].versus_baseline.value().ratio, 2,
              1e-9);
}

TEST(Correction, TakesTheCalmestMomentOfARun) {
  const auto is_calm = [](double now_s) { return now_s > 0.3 && now_s < 0.6; };
  const Record record =
      measure_scripts({{[&](const Call& call) { return is_calm(call.now_s) ? 2 : 3; }}}, {},
                      {.slowdown = [&](double now_s) { return is_calm(now_s) ? 1 : 1.9; }})
          .records[0];
  EXPECT_EQ(record.latency_ms.value().median, 3);
  EXPECT_NEAR(record.corrected_ms.value(), 2, 1e-9);
}

}  // namespace
}  // namespace infermeter::scripted
