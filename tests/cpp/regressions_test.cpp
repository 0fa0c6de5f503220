#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <random>

#include "analysis/series.hpp"
#include "engine/steps.hpp"
#include "passes/profile/host/alignment.hpp"
#include "scripted/gate_trials.hpp"
#include "stats/descriptive.hpp"
#include "stats/simultaneous.hpp"
#include "support.hpp"

namespace infermeter {
namespace {

// Layers that fuse some of the same twelve nodes, with some inserted kernels between them.
std::vector<Layer> any_fusion() {
  std::vector<Layer> layers(1);
  for (int node = 0; node < 12; ++node) {
    if (*rc::gen::inRange(0, 2) == 0) layers.resize(layers.size() + *rc::gen::inRange(1, 3));
    if (*rc::gen::inRange(0, 6) > 0) layers.back().nodes.push_back(std::to_string(node));
  }
  return layers;
}

RC_GTEST_PROP(Alignment, HasEachLayerOnceAndEachNodeBesideItself, ()) {
  const std::array sides{any_fusion(), any_fusion()};
  profile_pass::Counterparts same{.light = {"3", "7"}};
  for (int node = 0; node < 12; ++node)
    same.in_baseline[std::to_string(node)] = std::to_string(node);
  same.in_rival = same.in_baseline;
  std::array uses{std::vector<int>(sides[0].size()), std::vector<int>(sides[1].size())};
  std::map<std::string, std::set<const void*>> groups_of_node;
  for (const auto& group : profile_pass::align_layers(sides[0], sides[1], same)) {
    for (const int side : {0, 1}) {
      for (const std::size_t layer : side == 0 ? group.rival : group.baseline) {
        ++uses.at(side)[layer];
        for (const std::string& node : sides.at(side)[layer].nodes)
          groups_of_node[node].insert(&group);
      }
    }
  }
  for (const std::vector<int>& counts : uses) RC_ASSERT(counts == std::vector(counts.size(), 1));
  for (const auto& [node, groups] : groups_of_node)
    RC_ASSERT(groups.size() == 1 || same.light.contains(node));
}

TEST(SimultaneousMargins, HoldTogetherWithoutBeingWide) {
  std::mt19937 random(0);
  std::normal_distribution<double> noise;
  int all_held = 0;
  std::vector<double> relative;
  for (int trial = 0; trial < 100; ++trial) {
    std::vector<stats::Repeats> rows;
    for (int size = 1; size <= 40; ++size) {
      rows.push_back({.size = static_cast<double>(size)});
      for (int launch = 0; launch < 3; ++launch)
        rows.back().values.push_back(0.02 * size * noise(random));
    }
    const std::vector<double> margins = stats::simultaneous_margins(rows);
    bool held = true;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      held &= std::fabs(stats::median(rows[i].values)) <= margins[i];
      relative.push_back(margins[i] / rows[i].size);
    }
    all_held += held ? 1 : 0;
  }
  EXPECT_GE(all_held, 95);
  // Each row's own scatter alone would give about 0.3.
  EXPECT_LT(stats::median(relative), 0.08);
}

// The versions take 1 ms up to the tenth and 1.05 ms from then on. The fourth cannot run, and the
// first look at the twentieth is 8% off.
TEST(Steps, AreNamedOnlyOnceAFreshMeasurementAgrees) {
  const auto measure = [](const std::vector<std::size_t>& versions, Look look) {
    EXPECT_LE(versions.size(), 8);
    const auto ms_of = [&](std::size_t version) {
      return (version < 10 ? 1 : 1.05) * (version == 20 && look == Look::first ? 1.08 : 1);
    };
    std::vector<Record> records(versions.size());
    for (std::size_t i = 0; i < versions.size(); ++i) {
      if (versions[i] == 4) continue;
      records[i].latency_ms = Latency{.median = ms_of(versions[i])};
      if (i == 0 || versions[i - 1] == 4) continue;
      const double ratio = ms_of(versions[i]) / ms_of(versions[i - 1]);
      records[i].versus_baseline = {ratio, ratio - 0.01, ratio + 0.01};
    }
    return records;
  };
  const std::vector<Record> records = find_steps(30, 8, measure);
  ASSERT_EQ(records.size(), 30);
  EXPECT_EQ(records[5].versus_baseline.value().index, 3);
  const std::vector<Series> series = series_of(records);
  ASSERT_EQ(series.size(), 1);
  EXPECT_EQ(series[0].versions, 29);
  for (const Series::Entry& entry : series[0].entries) {
    EXPECT_EQ(entry.is_step, entry.record == 10);
    EXPECT_NEAR(entry.ms, entry.record < 10 ? 1 : 1.05, 1e-9);
  }
}

// The second version seems to step, and then fails. The third has the same latency as it had.
TEST(Steps, SurviveAVersionThatFailsOnlyLater) {
  const auto measure = [](const std::vector<std::size_t>& versions, Look look) {
    std::vector<Record> records(versions.size());
    for (std::size_t i = 0; i < versions.size(); ++i) {
      if (versions[i] == 1 && look != Look::first) continue;
      records[i].latency_ms = Latency{.median = versions[i] == 0 ? 1.0 : 2.0};
      const double ratio = i > 0 && versions[i - 1] == 0 ? 2 : 1;
      if (i > 0) records[i].versus_baseline = {ratio, ratio, ratio};
    }
    return records;
  };
  const Comparison last = find_steps(3, 8, measure).at(2).versus_baseline.value();
  EXPECT_EQ(std::pair(last.ratio, last.index.value()), std::pair(2.0, std::size_t{0}));
}

TEST(Allowance, JudgesLoadTimeByItsOwnRatio) {
  const auto outcome_with = [](double load_ms) {
    const auto steady = [](const scripted::Call& /*any*/) { return 2.0; };
    return scripted::judge_scripts({{steady, 50}, {steady, load_ms}},
                                   {.allowances = {Allowance::parse("load=20%")}});
  };
  EXPECT_EQ(outcome_with(55).outcome, stats::GateResult::passed);
  EXPECT_THAT(outcome_with(65).complaints, HasSubstr("gate failed: --fail-if-worse load=20%"));
  EXPECT_THAT(outcome_with(65).complaints, HasSubstr("it is 30% slower"));
}

}  // namespace
}  // namespace infermeter
