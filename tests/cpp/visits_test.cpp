#include "analysis/ranking_figure.hpp"
#include "passes/summary.hpp"
#include "plan/revisits.hpp"
#include "plan/schedule.hpp"
#include "scripted/scripted_bench.hpp"
#include "store/format_2_visits.hpp"
#include "support.hpp"

namespace infermeter {
namespace {

using namespace std::chrono_literals;
using scripted::Call;
using scripted::pooled;
using scripted::Script;

const VisitPlan brief{.visit_length = 100ms, .reuse_workers = true};

Script steady(double ms) {
  return {[=](const Call& /*call*/) { return ms; }, 10};
}

// The model takes 2 ms at its usual speed.
Evidence visit(double slowdown, double probes_slowdown) {
  return scripted::visit_scripts({steady(2 * slowdown)}, brief, {},
                                 {.slowdown = [=](double /*any*/) { return probes_slowdown; }})
      .evidence[0];
}

TEST(Visits, TheRatioToTheProbesCancelsTheMachinesSpeed) {
  EXPECT_NEAR(pooled({visit(1.5, 1.5)}).sweep->ratio.value(), 200, 1e-9);
  const Record record = pooled({visit(1, 1), visit(1.5, 1.5)});
  EXPECT_DOUBLE_EQ(record.latency_ms->median, 2.5);
  EXPECT_DOUBLE_EQ(record.latency_ms->ci_low, 2);
  EXPECT_DOUBLE_EQ(record.latency_ms->ci_high, 3);
  EXPECT_EQ(record.latency_ms->interval_from, "blocks");
  EXPECT_NEAR(record.sweep->ratio.value(), 200, 1e-9);
}

TEST(Visits, TheCalmestOneDecidesTheRatio) {
  EXPECT_NEAR(pooled({visit(1.2, 1.6), visit(1, 1), visit(1.9, 1.5)}).sweep->ratio.value(), 200,
              1e-9);
  EXPECT_NEAR(pooled({visit(1.2, 1), visit(1, 1)}).sweep->ratio.value(), 200, 1e-9);
}

TEST(Visits, TwoRoundsThatDisagreeGiveNoAbsurdInterval) {
  const Script slow{[](const Call& call) { return call.index % 2 == 0 ? 200 : 500; }};
  const Latency latency = scripted::visit_scripts({slow}, brief).records[0].latency_ms.value();
  EXPECT_EQ(latency.ci_low, 100);
  EXPECT_EQ(latency.ci_high, 1000);
}

TEST(Visits, OneWorkerIsAwakeAndEachVisitKeepsToItsLength) {
  const auto outcome = scripted::visit_scripts({steady(1), steady(2), steady(3)}, brief);
  EXPECT_EQ(outcome.most_awake, 1);
  for (const Record& record : outcome.records) EXPECT_NEAR(record.elapsed_s, 0.1, 0.02);
}

TEST(Visits, AFailureInAUsedWorkerIsTriedAgainInAFreshOne) {
  const Script unlucky{
      [](const Call& call) { return call.launch == 0 ? throw Failure("no") : 1.0; }};
  const Script broken{[](const Call&) -> double { throw Failure("broken"); }};
  const auto records =
      scripted::visit_scripts({steady(1), steady(1), unlucky, broken, steady(1)}, brief).records;
  const auto is_fresh = [&](std::size_t i) { return records[i].sweep->visits.at(0).fresh_worker; };
  EXPECT_THAT((std::vector{is_fresh(0), is_fresh(1), is_fresh(2), is_fresh(4)}),
              testing::ElementsAre(true, false, true, true));
  EXPECT_EQ(records[3].error, "broken");
}

// A stored point had a reference network of 1 ms beside its first visit of 2 ms.
Record visited_twice(double later_ms, double later_reference_ms) {
  return {.latency_ms = Latency{},
          .corrected_ms = 7,
          .rounds = {{.median_ms = 2, .visit = 0, .reference_ms = 1},
                     {.median_ms = later_ms, .visit = 1, .reference_ms = later_reference_ms}}};
}

TEST(Ranking, TakesTheCorrectedFigureOfASweepWithProbes) {
  EXPECT_EQ(RankingFigure({pooled({visit(1, 1), visit(1, 1.5)})}).column(), "corrected_ms");
  Record on_a_gpu = pooled({visit(1, 1)});
  on_a_gpu.speed.value().ratio.reset();
  EXPECT_EQ(RankingFigure({pooled({visit(1, 1)}), on_a_gpu}).column(), "median_ms");
  EXPECT_EQ(RankingFigure(scripted::measure_scripts({steady(2)}).records).column(), "median_ms");
}

TEST(Ranking, OfAStoredSweepTakesTheFigureThatRepeatsBetter) {
  const Record of_a_run{.latency_ms = Latency{{}, 3}};
  const RankingFigure drifting({visited_twice(3, 1.5), of_a_run});
  EXPECT_EQ(drifting.of(visited_twice(3, 1.5)), 7);
  EXPECT_EQ(drifting.of(of_a_run), 3);
  EXPECT_EQ(RankingFigure({visited_twice(2, 1.5), of_a_run}).column(), "median_ms");
}

TEST(Ranking, AChangeThatAllPointsShareNeedsNoCorrection) {
  const RankingFigure shared(
      {visited_twice(3, 1.45), visited_twice(3, 1.5), visited_twice(3, 1.55)});
  EXPECT_EQ(shared.column(), "median_ms");
  const RankingFigure apart({visited_twice(2, 1), visited_twice(3, 1.5), visited_twice(4, 2.1)});
  EXPECT_EQ(apart.column(), "corrected_ms");
}

TEST(Visits, AFailureKeepsEarlierVisitsAndIsRemembered) {
  const Evidence crash{.visits = {{.error = "crashed"}}};
  EXPECT_FALSE(pooled({visit(1, 1), crash}).latency_ms.has_value());
  const Record retried = pooled({visit(1, 1), crash, visit(1, 1)});
  EXPECT_EQ(retried.latency_ms->launches, 2);
  EXPECT_TRUE(has_warning(retried, "failed_before"));
}

TEST(Visits, TheDoubtsOfAnyOfThemLast) {
  Evidence doubtful = visit(1, 1);
  doubtful.visits[0].observations["latency"]["tensors"]["non_finite_outputs"] = {"y"};
  doubtful.visits[0].warnings = {{"of_runtime", "One."}, {"of_runtime", "Another."}};
  const Record record = pooled({doubtful, visit(1, 1)});
  EXPECT_TRUE(has_warning(record, "non_finite_output"));
  EXPECT_EQ(std::ranges::count(record.warnings, "of_runtime", &Warning::code), 2);
}

TEST(Visits, TheCpuTimeIsOfAllOfThem) {
  const double fast = pooled({visit(1, 1)}).cpu_ms.value();
  const double slow = pooled({visit(2, 1)}).cpu_ms.value();
  EXPECT_THAT(pooled({visit(1, 1), visit(2, 1)}).cpu_ms.value(),
              testing::AllOf(testing::Gt(1.1 * fast), testing::Lt(0.9 * slow)));
}

TEST(Visits, FailedProfilesCostOnlyTheLayersAndCanBeRetried) {
  Evidence unprofiled = visit(1, 1);
  unprofiled.visits[0].failed_passes["layers"] = "crashed";
  const Record twice = pooled({unprofiled, unprofiled});
  EXPECT_EQ(twice.latency_ms.value().launches, 2);
  EXPECT_EQ(Schedule({.repetitions = 2}, 1).visits_owed(&twice), 0);
  EXPECT_EQ(Schedule({.repetitions = 2, .retry_failed = true}, 1).visits_owed(&twice), 1);
  EXPECT_FALSE(has_error(pooled({unprofiled, unprofiled, visit(1, 1)})));
}

TEST(Visits, OfFormat2GoOnAsIfTheirEvidenceHadBeenKept) {
  const Script model = scripted::noisy_script(2, {.between_launches = 0.05}, 1);
  const VisitPlan plan{.visit_length = 100ms, .fewest_visits = 4, .most_visits = 4};
  const std::vector<Evidence> visits =
      scripted::visit_scripts({model}, plan, {.pace = 20ms, .passes = {{"energy", true}}},
                              {.sensor = scripted::Sensor{}})
          .evidence;
  const Evidence recovered{.visits = visits_behind(pooled({visits.begin(), visits.end() - 1}))};
  const auto fields_of = [](Record record) {
    // Such a record kept one mean of the CPU time, and sums round differently.
    record.cpu_ms = std::round(record.cpu_ms.value() * 1e6);
    record.elapsed_s = std::round(record.elapsed_s * 1e6);
    return json_text(record, 1);
  };
  EXPECT_EQ(fields_of(pooled({recovered, visits.back()})), fields_of(pooled(visits)));
}

TEST(Visits, AStoredPointWhoseRoundsWereLostStartsAgain) {
  const Record lost{.error = "crashed", .sweep = SweepState{.visits = {{}, {}}}};
  EXPECT_EQ(pooled({{.visits = visits_behind(lost)}, visit(1, 1)}).latency_ms.value().launches, 1);
}

TEST(Visits, AReferenceNetworkCancelsWhatTheProbesMiss) {
  const auto disturbed = [](double ms) {
    return scripted::Script{
        [ms](const scripted::Call& call) { return call.now_s < 5 ? 1.5 * ms : ms; }};
  };
  const VisitPlan plan{.visit_length = 24ms,
                       .fewest_visits = 120,
                       .most_visits = 120,
                       .reference = Subject{.loadable = {{"1"}}}};
  std::vector<Record> records = scripted::visit_scripts({disturbed(2), disturbed(1)}, plan).records;
  records.resize(120);
  EXPECT_NEAR(records.front().latency_ms.value().median, 3, 1e-6);
  EXPECT_NEAR(records.back().latency_ms.value().median, 2, 1e-6);
  for (const Record& record : {records.front(), records.back()})
    EXPECT_NEAR(record.speed.value().ratio.value(), 2, 1e-6);
}

TEST(Revisits, GoToDisturbedPointsThatHaveNeighbours) {
  const auto at = [](double level, double probe = 0, double disagreement = 0) {
    return std::optional(Place{"cpu", level, probe, disagreement, 1});
  };
  const std::vector<std::optional<Place>> places{at(1),   at(1.01, 0.3), at(1.05, 0, 0.045),
                                                 at(1.1), at(5, 0.3),    std::nullopt};
  EXPECT_THAT(doubts_of(places), testing::ElementsAre(0, 0.75, 0.25, 0, 0, 0));
}

TEST(Visits, OfAGroupTakeTurnsAndFailAlone) {
  std::vector<int> order;
  const auto model = [&](int number, double ms) {
    return Script{[&order, number, ms](const Call& call) {
      if (number == 2) throw Failure("crashed");
      if (call.after_switch && number < 2) order.push_back(number);
      return call.now_s < 0.25 ? 1.5 * ms : ms;
    }};
  };
  const VisitPlan plan{
      .visit_length = 24ms, .reuse_workers = true, .reference = Subject{.loadable = {{"4"}}}};
  const std::vector<Record> records =
      scripted::visit_scripts({model(0, 2), model(1, 3), model(2, 1), model(3, 40), model(4, 1)},
                              plan)
          .records;
  EXPECT_NEAR(records.at(0).speed.value().ratio.value(), 2, 1e-6);
  EXPECT_NEAR(records.at(1).speed.value().ratio.value(), 3, 1e-6);
  EXPECT_EQ(records.at(2).error, "crashed");
  EXPECT_NEAR(records.at(3).speed.value().ratio.value(), 40, 1e-6);
  EXPECT_EQ(records[0].rounds.size(), 8U);
  EXPECT_LT(records[3].rounds.size(), 4U);
  EXPECT_THAT(std::vector(order.end() - 4, order.end()), ElementsAre(0, 1, 0, 1));
}

TEST(Revisits, ASecondVisitConfirmsTheFirstOrDoesNot) {
  EXPECT_NEAR(place_of(pooled({visit(1, 1), visit(1.3, 1)})).value().disagreement, std::log(1.3),
              1e-9);
  EXPECT_EQ(place_of(pooled({visit(1, 1), visit(1.3, 1), visit(1, 1)})).value().disagreement, 0);
}

TEST(Schedule, AGateTakesThreeVisits) {
  EXPECT_EQ(Schedule({.method = {.is_gated = true}}, 15'625).visits(), 3);
}

TEST(Schedule, SuitsTheSizeOfTheSweep) {
  const Schedule small({}, 4);
  EXPECT_EQ(small.budget(), 3s);
  EXPECT_EQ(small.visits(), 6);
  EXPECT_FALSE(small.reuses_workers());
  const Schedule large({}, 15'625);
  EXPECT_LT(large.budget() * 15'625, 45min);
  EXPECT_EQ(large.visits(), 1);
  EXPECT_EQ(Schedule({}, 15'625, true).visits(), 2);
  EXPECT_EQ(Schedule({.method = {.is_gated = true}}, 15'625).budget(), 140ms);
  EXPECT_EQ(Schedule({.method = {.passes = {{"energy", true}}}}, 15'625).visits(), 2);
  EXPECT_EQ(Schedule({.budget = large.budget()}, 15'625).visits(), 2);
  EXPECT_TRUE(large.reuses_workers());
  EXPECT_FALSE(Schedule({.fresh_workers = true}, 15'625).reuses_workers());
}

TEST(Schedule, ASlowModelGetsOnlyTheVisitsThatAnIntervalNeeds) {
  Record record = pooled({visit(1, 1)});
  EXPECT_EQ(Schedule({}, 1).planned_visits(record, 0), 6);
  record.elapsed_s = 5;
  EXPECT_EQ(Schedule({}, 1).planned_visits(record, 0), 3);
  EXPECT_EQ(Schedule({.repetitions = 5}, 1).planned_visits(record, 0), 5);
}

}  // namespace
}  // namespace infermeter
