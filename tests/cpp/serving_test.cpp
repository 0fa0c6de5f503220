#include "passes/serving/serving.hpp"

#include <cmath>

#include "analysis/gates.hpp"
#include "base/random.hpp"
#include "scripted/scripted_bench.hpp"
#include "support.hpp"

namespace infermeter::scripted {
namespace {

using namespace std::chrono_literals;
using serving_pass::Serving;

const Script one_millisecond{[](const Call& /*any*/) { return 1; }};

Serving served(const Script& model, const std::string& rate, const Method& method) {
  return serve_script(model, rate, method).section<Serving>(serving_section).value();
}

stats::GateResult judged_at(const std::string& rate, const std::string& gate,
                            Record* record = nullptr, Duration budget = 1s) {
  const Gates gates{.limits = {Gate(gate)}};
  Method method{.is_quick = true, .stops_when_gates_clear = true};
  method.budget = budget;
  gates.ask_of(method);
  const Record found = serve_script(one_millisecond, rate, method);
  if (record != nullptr) *record = found;
  std::string complaints;
  return gates.judge({found}, complaints);
}

// Pollaczek and Khinchine's formula gives the mean wait as load / (1 - load) / 2 calls.
TEST(Serving, EqualCallsWaitAsQueueingTheorySays) {
  for (const double load : {0.5, 0.8}) {
    const Serving serving =
        served(one_millisecond, fmt::format("{}/s", 1000 * load), {.budget = 60s});
    const double expected = 1 + load / (1 - load) / 2;
    EXPECT_NEAR(serving.response_ms.mean, expected, 0.05 * expected) << load;
    EXPECT_NEAR(serving.completed_per_s, 1000 * load, 20 * load);
    EXPECT_NEAR(serving.utilisation, load, 1e-6);
    EXPECT_TRUE(serving.sustained);
  }
}

// With exponential calls, response times are exponential too, with a mean of 1 / (1 - load) calls.
TEST(Serving, RandomCallsHaveTheTailThatQueueingTheorySays) {
  for (const double load : {0.5, 0.8}) {
    const Script model{
        [random = Random(3)](const Call& /*any*/) mutable { return -std::log(random.uniform()); }};
    const CallTimes times =
        served(model, fmt::format("{}/s", 1000 * load), {.budget = 300s}).response_ms;
    const double mean = 1 / (1 - load);
    EXPECT_NEAR(times.mean / mean, 1, 0.05) << load;
    EXPECT_NEAR(times.median / mean / std::log(2), 1, 0.05) << load;
    EXPECT_NEAR(times.p90.value() / mean / std::log(10), 1, 0.05) << load;
  }
}

TEST(Serving, ALoadAboveTheCapacityIsNotSustainedAndFailsAnyLimit) {
  Record record;
  EXPECT_EQ(judged_at("1500/s", "p99>1h", &record), stats::GateResult::failed);
  const Serving serving = record.section<Serving>(serving_section).value();
  EXPECT_FALSE(serving.sustained);
  EXPECT_NEAR(serving.completed_per_s, 1000, 10);
  EXPECT_TRUE(has_warning(record, "not_sustained"));
}

TEST(Serving, AStallDelaysEveryRequestThatWasDueMeanwhile) {
  const Script stalling{[](const Call& call) { return call.index == 100 ? 100 : 1; }};
  EXPECT_GT(served(stalling, "500/s", {}).response_ms.p90, 50);
}

TEST(Serving, AGateJudgesResponsesAndNotOnlyCalls) {
  EXPECT_EQ(judged_at("800/s", "p99>4ms"), stats::GateResult::failed);
  EXPECT_EQ(judged_at("100/s", "p99>4ms"), stats::GateResult::passed);
}

// In theory equal calls have a p99 of 4.3 calls at a load of 0.5, and 5.5 at 0.6. The p99's upper
// bound must keep to the gate, so a small budget finds a lower rate.
TEST(Serving, TheHighestRateKeepsToTheGate) {
  for (const auto& [budget, lowest] : {std::pair{1s, 250}, {30s, 450}}) {
    Record record;
    EXPECT_EQ(judged_at("max", "p99>5ms", &record, budget), stats::GateResult::passed);
    EXPECT_THAT(record.section<Serving>(serving_section).value().offered_per_s.value(),
                testing::AllOf(testing::Gt(lowest), testing::Lt(570)));
  }
  EXPECT_EQ(judged_at("max", "p99>0.5ms"), stats::GateResult::failed);
  EXPECT_NEAR(served(one_millisecond, "max", {}).offered_per_s.value(), 950, 1);
}

TEST(Serving, TheHighestRateHasBoundsThatHoldTheTrueOne) {
  Record record;
  judged_at("max", "p99>5ms", &record);
  const Estimates all = estimates_of(record);
  const auto rate = std::ranges::find(all, "throughput", &Estimate::figure);
  ASSERT_NE(rate, all.end());
  EXPECT_TRUE(rate->holds(560)) << rate->low << " to " << rate->high;
}

}  // namespace
}  // namespace infermeter::scripted
