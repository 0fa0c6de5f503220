#include <cmath>

#include <rapidcheck.h>

#include "base/random.hpp"
#include "scripted/scripted_bench.hpp"
#include "stats/signal.hpp"
#include "support.hpp"

namespace infermeter::scripted {
namespace {

using namespace std::chrono_literals;

const Method with_energy{.passes = {{"energy", true}}};

Script drawing(double watts, double ms = 1) {
  return {.call_ms = [ms](const Call&) { return ms; }, .watts = watts};
}

Record energy_run(const Sensor& sensor, const Script& script = drawing(10),
                  const Method& method = with_energy) {
  return measure_scripts({script}, method, {.sensor = sensor}).records.at(0);
}

TEST(Energy, IsRightForAnyPeriodOfACounterOrAGauge) {
  for (const bool counts_energy : {true, false}) {
    for (const double period_s : {0.001, 0.0066, 0.054, 0.1, 0.422, 1.0}) {
      SCOPED_TRACE(testing::Message() << counts_energy << " every " << period_s);
      const Record record = energy_run({period_s, counts_energy}, drawing(10, 3));
      ASSERT_EQ(record.error, std::nullopt);
      const Energy energy = record.section<Energy>("energy").value();
      EXPECT_NEAR(energy.mj_per_inference.value(), 30, 0.3);
      EXPECT_NEAR(energy.above_idle_mj, 24, 0.3);
      EXPECT_NEAR(energy.idle_watts, 2, 0.02);
      EXPECT_NEAR(energy.update_period_ms, period_s * 1e3, 0.5);
      EXPECT_GE(record.sections.at("energy_windows")[0]["seconds"], 9.9 * period_s);
      EXPECT_THAT(record.warnings, testing::IsEmpty());
    }
  }
}

TEST(Energy, WaitsForASensorThatAveragesOverManyUpdates) {
  for (const double averaging_s : {0.5, 1.0, 2.0, 3.0}) {
    const Energy energy = energy_run({0.1, false, averaging_s}).section<Energy>("energy").value();
    EXPECT_NEAR(energy.mj_per_inference.value(), 10, 0.1) << averaging_s;
    EXPECT_NEAR(energy.idle_watts, 2, 0.05) << averaging_s;
  }
}

TEST(Energy, WaitsForAMeterWhoseReadingsComeLate) {
  for (const bool counts_energy : {true, false}) {
    for (const double delay_s : {0.3, 0.4, 0.5, 0.7, 0.9, 1.1}) {
      const Record record =
          energy_run({.counts_energy = counts_energy, .delay_s = delay_s}, drawing(10, 5),
                     {.pace = 40ms, .passes = {{"energy", true}}});
      EXPECT_NEAR(record.section<Energy>("energy").value().above_idle_mj, 40, 0.6) << delay_s;
      EXPECT_NEAR(record.section<Pacing>("pace").value().energy.value().mean_watts, 3, 0.045)
          << delay_s;
    }
  }
}

TEST(Energy, WarnsOfASensorThatNeverSettles) {
  EXPECT_TRUE(has_warning(energy_run({0.1, false, 60}), "power_not_steady"));
}

TEST(Energy, OfAModelSlowerThanAWindowCountsWholeCalls) {
  EXPECT_NEAR(
      energy_run({}, drawing(10, 1700)).section<Energy>("energy").value().mj_per_inference.value(),
      17000, 20);
}

TEST(Energy, CountsTheSlowCallsThatAMedianLeavesOut) {
  const Script uneven{[](const Call& call) { return call.index % 10 == 0 ? 11 : 1; }};
  const Record record = energy_run({}, uneven);
  EXPECT_EQ(record.latency_ms.value().median, 1);
  EXPECT_NEAR(record.section<Energy>("energy").value().mj_per_inference.value(), 20, 0.2);
}

TEST(Energy, ItsIntervalHoldsTheTruthWhenLaunchesDiffer) {
  int covered = 0;
  for (int seed = 0; seed < 100; ++seed) {
    const Script script = noisy_script(20, {.between_launches = 0.03}, seed);
    const Energy energy = energy_run({0.2}, script, {.budget = 1ms, .passes = {{"energy", true}}})
                              .section<Energy>("energy")
                              .value();
    covered += energy.ci_low <= 200 && 200 <= energy.ci_high ? 1 : 0;
  }
  EXPECT_GE(covered, 90);
}

TEST(Energy, ASensorThatSticksAtAnyMomentGivesAnErrorOrTheRightFigure) {
  for (const bool counts_energy : {true, false}) {
    int errors = 0;
    for (int step = 0; step < 30; ++step) {
      const Record record =
          energy_run({.counts_energy = counts_energy, .stuck_from_s = 0.5 * step}, drawing(10, 5));
      if (record.section<Energy>("energy")) {
        EXPECT_NEAR(record.section<Energy>("energy")->above_idle_mj, 40, 0.4) << step;
        continue;
      }
      ++errors;
      EXPECT_EQ(record.latency_ms.value().median, 5);
      EXPECT_THAT(record.failed_passes.at("energy"), HasSubstr("stuck: the script did not change"));
    }
    EXPECT_GE(errors, 15);
    EXPECT_LT(errors, 30);
  }
}

TEST(Energy, ASensorThatFreezesForAWhileGivesNoWrongFigure) {
  for (const bool counts_energy : {true, false}) {
    int figures = 0;
    for (int step = 0; step < 150; ++step) {
      const Sensor sensor{
          .counts_energy = counts_energy, .stuck_from_s = 0.07 * step, .stuck_for_s = 3};
      const Record record = energy_run(sensor, drawing(10, 5));
      if (!record.section<Energy>("energy")) continue;
      ++figures;
      EXPECT_NEAR(record.section<Energy>("energy")->above_idle_mj, 40, 0.6)
          << counts_energy << " at " << step;
    }
    EXPECT_GE(figures, 120);
  }
}

TEST(Energy, WithoutASensorNothingIsMeasured) {
  const Outcome outcome = measure_scripts({drawing(10)}, with_energy);
  EXPECT_EQ(outcome.records.at(0).error, "there is no power sensor");
  EXPECT_EQ(outcome.elapsed_s, 0);
}

TEST(Energy, WarnsOfASensorThatDoesNotSeeTheLoad) {
  EXPECT_TRUE(has_warning(energy_run({}, drawing(2)), "load_not_seen"));
}

TEST(Energy, HasAVerdictOfItsOwn) {
  const auto records =
      measure_scripts({drawing(10, 2), drawing(30, 1), drawing(5, 3), drawing(5, 4)}, with_energy,
                      {.sensor = Sensor{}})
          .records;
  const auto versus = [&](std::size_t i) {
    return records[i].section<Energy>("energy").value().versus_baseline;
  };
  EXPECT_FALSE(versus(0));
  EXPECT_EQ(records[1].versus_baseline.value().verdict, "faster");
  EXPECT_EQ(versus(1).value().verdict, "more");
  EXPECT_NEAR(versus(1).value().ratio, 1.5, 0.01);
  EXPECT_EQ(versus(2).value().verdict, "less");
  EXPECT_EQ(versus(3).value().verdict, "same");
}

TEST(Energy, AStuckSensorLeavesASweepItsLatencies) {
  const Outcome outcome = visit_scripts({drawing(10, 5), drawing(10, 3)},
                                        {.visit_length = std::chrono::milliseconds(100)},
                                        with_energy, {.sensor = Sensor{.stuck_from_s = 0}});
  for (const Record& visit : outcome.records) {
    EXPECT_THAT(visit.failed_passes.at("energy"), HasSubstr("stuck"));
    EXPECT_FALSE(visit.section<Energy>("energy"));
  }
  EXPECT_EQ(outcome.records.at(1).latency_ms.value().median, 3);
}

TEST(Energy, ABaselineThatFailsLateCostsOnlyTheRatio) {
  const Script fails_late{
      [](const Call& call) { return call.index > 900 ? throw Failure("no") : 1.0; }};
  const auto records =
      measure_scripts({fails_late, drawing(10)}, with_energy, {.sensor = Sensor{}}).records;
  EXPECT_EQ(records[0].failed_passes.at("energy"), "no");
  EXPECT_NEAR(records[1].section<Energy>("energy").value().mj_per_inference.value(), 10, 0.1);
  EXPECT_FALSE(records[1].section<Energy>("energy").value().versus_baseline);
}

TEST(Energy, OfAFrameIncludesTheWait) {
  for (const bool counts_energy : {true, false}) {
    for (const Duration pace : {Duration(33ms), Duration(200ms), Duration(1500ms)}) {
      const Record record = energy_run({0.1, counts_energy}, drawing(10, 5),
                                       {.pace = pace, .passes = {{"energy", true}}});
      const CallEnergy frame = record.section<Pacing>("pace").value().energy.value();
      EXPECT_NEAR(frame.mj_per_inference.value() / (40 + 2 * to_ms(pace)), 1, 0.02) << to_ms(pace);
      EXPECT_NEAR(frame.above_idle_mj, 40, 2) << to_ms(pace);
    }
  }
}

TEST(Energy, PoolsOverASweepsVisits) {
  const auto visits = visit_scripts({drawing(10), drawing(12)}, {.visit_length = 100ms},
                                    with_energy, {.sensor = Sensor{}})
                          .evidence;
  const Record once = scripted::pooled({visits[0]});
  EXPECT_NEAR(once.section<Energy>("energy").value().mj_per_inference.value(), 10, 0.05);
  EXPECT_FALSE(once.section<Energy>("energy").value().ci_low);
  const Energy twice = scripted::pooled(visits).section<Energy>("energy").value();
  EXPECT_NEAR(twice.mj_per_inference.value(), 11, 0.05);
  EXPECT_NEAR(twice.above_idle_mj, 9, 0.05);
  EXPECT_LT(twice.ci_low.value(), 10);
}

TEST(Signal, AGaugeAndItsCounterGiveOneMean) {
  EXPECT_TRUE(rc::check([] {
    Random random(*rc::gen::arbitrary<std::uint64_t>());
    std::vector<stats::Tick> gauge;
    std::vector<stats::Tick> counter{{0, 1e4}};
    for (int i = 0; i < 30; ++i) {
      const auto [time_s, joules] = counter.back();
      gauge.push_back({time_s, 20.0 * random.uniform()});
      const double step_s = 0.1 + random.uniform();
      counter.push_back({time_s + step_s, joules + gauge.back().value * step_s});
    }
    const double from_s = random.uniform();
    const double to_s = counter.back().time_s - random.uniform();
    RC_ASSERT(std::fabs(stats::held_mean(gauge, from_s, to_s) -
                        stats::counter_rate(counter, from_s, to_s).value()) < 1e-9);
    RC_ASSERT(!stats::counter_rate(counter, from_s, counter.back().time_s + 0.01));
  }));
}

TEST(Signal, ThePeriodShowsThroughRepeatedValuesAndLateUpdates) {
  EXPECT_TRUE(rc::check([] {
    Random random(*rc::gen::arbitrary<std::uint64_t>());
    std::vector<stats::Tick> ticks;
    for (int update = 0; update < 60; ++update) {
      if (random.uniform() < 0.8) ticks.push_back({0.1 * update + 0.005 * random.uniform(), 0});
    }
    RC_ASSERT(std::fabs(stats::update_period_s(ticks) - 0.1) < 0.003);
  }));
}

}  // namespace
}  // namespace infermeter::scripted
