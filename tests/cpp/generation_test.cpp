#include "analysis/gates.hpp"
#include "base/tensors/elements.hpp"
#include "record/history.hpp"
#include "scripted/scripted_bench.hpp"
#include "support.hpp"
#include "worker/generator.hpp"

namespace infermeter {
namespace {

// The prompt has 100 tokens, and each later token takes longer by 2 ms for each 100 before it.
scripted::Script talker(double prompt_ms, double token_ms, int tokens = 33) {
  return {
      .call_ms = [=](const scripted::Call& call) { return prompt_ms * (call.index == 0 ? 3 : 1); },
      .watts = 20,
      .steps = {
          tokens,
          [=](std::int64_t depth) { return token_ms + 0.02 * static_cast<double>(depth - 100); },
          8}};
}

Generation generation_of(const Record& record) { return record.sections.at(generation_section); }

TEST(Generation, DividesACallIntoItsFirstTokenAndTheRest) {
  const Record record = scripted::measure_scripts({talker(200, 10)}).records[0];
  const Generation made = generation_of(record);
  EXPECT_NEAR(made.ttft_ms.median, 200, 1e-6);
  EXPECT_NEAR(made.tpot_ms.value().median, 10.31, 1e-6);
  EXPECT_NEAR(record.latency_ms.value().median, 200 + 32 * 10.31, 1e-6);
  EXPECT_NEAR(made.prefill_tokens_per_s, 500, 1e-6);
  EXPECT_NEAR(made.growth_ms_per_1000.value().median, 20, 1e-3);
  EXPECT_EQ(made.by_depth.back().depth, 130.5);
  EXPECT_NEAR(made.by_depth.back().ms, 10.61, 1e-6);
}

TEST(Generation, OfOneTokenHasNoLaterOnes) {
  const Generation made = generation_of(scripted::sweep_script(talker(5, 1, 1), 3, {}, {}));
  EXPECT_NEAR(made.ttft_ms.median, 5, 1e-6);
  EXPECT_FALSE(made.tpot_ms || made.tokens_per_s || made.growth_ms_per_1000);
}

TEST(Generation, AllowsForTheMachinesWander) {
  Record record = scripted::measure_scripts({talker(200, 10)}).records[0];
  apply_history(record, {});
  ASSERT_GT(record.speed.value().wander_high, 1);
  EXPECT_NEAR(generation_of(record).ttft_ms.ci_high.value(), 200 * record.speed->wander_high, 1e-6);
}

TEST(Generation, GivesAPromptAndATokenTheirOwnEnergy) {
  const Method method{.passes = {{energy_section, true}}};
  const Generation made = generation_of(
      scripted::measure_scripts({talker(20, 1)}, method, {.sensor = scripted::Sensor{}})
          .records[0]);
  EXPECT_NEAR(made.mj_per_prompt.value().median, 20 * 20, 8);
  EXPECT_NEAR(made.mj_per_token.value().median, 8 * 1.31, 0.5);
}

TEST(Generation, FailsAGateOnSlowerTokensThatAFasterPromptHides) {
  const std::vector<Record> records =
      scripted::measure_scripts({talker(300, 10), talker(200, 13)}).records;
  const auto outcome = [&](const std::string& allowance) {
    Gates gates;
    gates.allowances = {Allowance::parse(allowance)};
    gates.is_comparison = true;
    std::string complaints;
    return gates.judge(records, complaints);
  };
  EXPECT_EQ(outcome("median=5%"), stats::GateResult::passed);
  EXPECT_EQ(outcome("ttft=5%"), stats::GateResult::passed);
  EXPECT_EQ(outcome("tpot=5%"), stats::GateResult::failed);
  EXPECT_EQ(outcome("tokens_per_s=5%"), stats::GateResult::failed);
}

TEST(Generation, TakesTheFirstOfTheHighestScores) {
  Random random(1);
  for (int trial = 0; trial < 300; ++trial) {
    const DType dtype = std::array{DType::float32, DType::float16, DType::bfloat16}[trial % 3];
    std::vector<double> values(1 + random.below(900));
    std::string bytes(byte_size(dtype, {std::ssize(values)}), 0);
    for (std::int64_t i = 0; i < std::ssize(values); ++i) {
      values[i] = static_cast<double>(random.below(120)) - (trial % 2 == 0 ? 60.5 : 120.5);
      set_element(dtype, bytes, i, values[i]);
    }
    EXPECT_EQ(position_of_highest(dtype, bytes), std::ranges::max_element(values) - values.begin());
  }
}

}  // namespace
}  // namespace infermeter
