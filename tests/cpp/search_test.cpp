#include "engine/choice/search.hpp"

#include "scripted/scripted_bench.hpp"
#include "support.hpp"

namespace infermeter::scripted {
namespace {

using namespace std::chrono_literals;

struct Contestant {
  double ms = 0;
  bool is_wrong = false;
  double cosine = 1;
};

// Its trials are real measurements of scripted models, whose launches differ by 5%.
class ScriptedTrier final : public Trier, public Clock {
 public:
  ScriptedTrier(std::vector<Contestant> contestants, std::uint64_t seed)
      : contestants_(std::move(contestants)), seed_(seed << 20U) {}

  Choice run(const std::vector<std::string>& required = {}, Duration budget = 2min) {
    for (const std::string& text : required) gates_.limits.push_back(Gate::requiring(text));
    std::vector<Point> points(contestants_.size());
    for (std::size_t i = 0; i < points.size(); ++i) points[i].model = std::to_string(i);
    return search(points, Goal("latency"), gates_, budget, *this, *this);
  }

  Record glance_at(const Point& point) override { return measure({point}, {.budget = 100ms})[0]; }
  std::vector<Record> heat(const std::vector<Point>& points, Duration for_each) override {
    return measure(points, {.budget = for_each});
  }
  Record check(const Point& point) override {
    if (of(point).is_wrong) return {.status = Status::invalid, .error = "an output differs"};
    return {.status = Status::ok,
            .similarity = Similarity{of(point).cosine, {{"y", of(point).cosine}}}};
  }
  Record qualify(const Point& point, Duration /*time_left*/) override {
    Method method{.is_quick = true, .stops_when_gates_clear = true};
    gates_.ask_of(method);
    Record record = measure({point}, method)[0];
    record.similarity = check(point).similarity;
    return record;
  }
  std::vector<Point> neighbours_of(const Point& /*point*/) override { return {}; }

  Duration now() override { return time_; }
  void sleep_until(Duration /*moment*/) override {}
  Duration cpu_time() override { return {}; }
  Duration time_preempted() override { return {}; }

  std::map<std::string, int> trials;

 private:
  const Contestant& of(const Point& point) const { return contestants_.at(std::stoi(point.model)); }

  std::vector<Record> measure(const std::vector<Point>& points, const Method& method) {
    std::vector<Script> scripts;
    for (const Point& point : points) {
      scripts.push_back(noisy_script(of(point).ms, {.between_launches = 0.05}, ++seed_));
      ++trials[point.model];
    }
    const Outcome outcome = measure_scripts(scripts, method);
    time_ += from_seconds(outcome.elapsed_s);
    return outcome.records;
  }

  std::vector<Contestant> contestants_;
  std::uint64_t seed_;
  Gates gates_;
  Duration time_{};
};

std::string outcome_at(const Choice& choice, std::size_t i) {
  return choice.records.at(i).section<Standing>(standing_section).value().outcome;
}

TEST(Search, FindsTheBestAndSpendsNothingOnClearLosers) {
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    ScriptedTrier trier({{20}, {11.5}, {40}, {10}, {10.8}, {14}}, seed);
    const Choice choice = trier.run();
    ASSERT_EQ(choice.chosen, 3U) << seed;
    EXPECT_EQ(trier.trials["2"], 1);
    EXPECT_NEAR(choice.records[3].section<Comparison>(versus_default_section).value().ratio, 0.5,
                0.04);
  }
}

TEST(Search, ClaimsNoGainAmongCopies) {
  int claims = 0;
  for (std::uint64_t seed = 0; seed < 20; ++seed)
    claims += ScriptedTrier(std::vector<Contestant>(5, {10}), seed).run().chosen == 0U ? 0 : 1;
  EXPECT_LE(claims, 1);
}

TEST(Search, NeverChoosesWrongOrUnlikeOutputs) {
  const std::vector<Contestant> contestants{{40}, {2, true}, {4, false, 0.95}, {20}};
  const Choice choice = ScriptedTrier(contestants, 0).run();
  EXPECT_EQ(choice.chosen, 3U);
  EXPECT_EQ(outcome_at(choice, 1), "wrong");
  EXPECT_EQ(outcome_at(choice, 2), "wrong");
  EXPECT_EQ(ScriptedTrier(contestants, 0).run({"similarity>0.9"}).chosen, 2U);
}

TEST(Search, ChoosesNothingThatMissesARequirement) {
  const Choice choice = ScriptedTrier({{20}, {10}}, 0).run({"median<7ms"});
  EXPECT_FALSE(choice.chosen);
  EXPECT_EQ(outcome_at(choice, 0), "unmet");
  EXPECT_EQ(outcome_at(choice, 1), "unmet");
}

TEST(Search, GoesOnToUntriedCandidatesWhileNoneQualifies) {
  std::vector<Contestant> contestants(40, {10, true});
  contestants.back().is_wrong = false;
  ScriptedTrier unhurried(contestants, 0);
  unhurried.run();
  EXPECT_EQ(ScriptedTrier(contestants, 0).run({}, unhurried.now()).chosen, 39U);
}

TEST(Search, KeepsToItsBudget) {
  ScriptedTrier trier(std::vector<Contestant>(200, {10}), 0);
  const Choice choice = trier.run({}, 30s);
  EXPECT_TRUE(choice.chosen);
  EXPECT_GT(choice.untried, 0U);
  EXPECT_LT(trier.now(), 32s);
}

}  // namespace
}  // namespace infermeter::scripted
