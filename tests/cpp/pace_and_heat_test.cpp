#include <algorithm>
#include <cmath>

#include <rapidcheck.h>

#include "base/random.hpp"
#include "base/system/cores.hpp"
#include "base/units.hpp"
#include "scripted/scripted_bench.hpp"
#include "stats/trend.hpp"
#include "support.hpp"

namespace infermeter::scripted {
namespace {

using namespace std::chrono_literals;

Record scripted_run(const Script& script, const Method& method, const Machine& machine = {}) {
  return measure_scripts({script}, method, machine).records.at(0);
}

// With 3% of noise between calls.
Script scaled_by(std::function<double(const Call&)> factor, double ms) {
  return {[plain = noisy_script(ms, {}, 1), factor = std::move(factor)](const Call& call) {
    return plain.call_ms(call) * factor(call);
  }};
}

TEST(Pace, FindsASlowdownAfterIdlenessOnlyAtAPaceThatIdlesLongEnough) {
  const Script sleepy = scaled_by([](const Call& call) { return call.idle_ms > 20 ? 1.6 : 1; }, 2);
  const Record slow = scripted_run(sleepy, {.pace = parse_pace("30hz")});
  const Pacing pace = slow.section<Pacing>("pace").value();
  EXPECT_NEAR(slow.latency_ms.value().median, 2, 0.02);
  EXPECT_NEAR(pace.latency_ms.median, 3.2, 0.06);
  EXPECT_NEAR(pace.versus_tight.value().ratio, 1.6, 0.03);
  EXPECT_EQ(pace.missed, 0);
  EXPECT_TRUE(has_warning(slow, "slower_when_paced"));

  const Record brisk = scripted_run(sleepy, {.pace = 20ms});
  EXPECT_NEAR(brisk.section<Pacing>("pace").value().versus_tight.value().ratio, 1, 0.02);
  EXPECT_FALSE(has_warning(brisk, "slower_when_paced"));
}

TEST(Pace, KeepsItsBeat) {
  std::vector<double> starts_s;
  const Script watched{[&](const Call& call) {
    if (call.launch == 6 && call.idle_ms > 1) starts_s.push_back(call.now_s);
    return 7.0;
  }};
  scripted_run(watched, {.pace = 40ms});
  ASSERT_GT(starts_s.size(), 20U);
  for (std::size_t i = 2; i < starts_s.size(); ++i)
    EXPECT_NEAR(starts_s[i] - starts_s[i - 1], 0.04, 1e-9);
}

TEST(Pace, CountsLateAndDroppedFrames) {
  const Script stumbling{[](const Call& call) { return call.index % 10 == 0 ? 12 : 2; }};
  const Record record = scripted_run(stumbling, {.pace = 10ms});
  const Pacing some = record.section<Pacing>("pace").value();
  EXPECT_NEAR(static_cast<double>(some.missed) / static_cast<double>(some.frames), 0.1, 0.01);
  EXPECT_EQ(some.dropped, 0);
  EXPECT_TRUE(has_warning(record, "missed_deadlines"));

  const Pacing all = scripted_run({[](const Call&) { return 25; }}, {.pace = 10ms})
                         .section<Pacing>("pace")
                         .value();
  EXPECT_EQ(all.missed, all.frames);
  EXPECT_NEAR(static_cast<double>(all.dropped) / static_cast<double>(all.frames), 0.6, 0.02);
  EXPECT_EQ(scripted_run({[](const Call&) { return 10; }}, {.pace = 10ms})
                .section<Pacing>("pace")
                .value()
                .missed,
            0);
}

TEST(Sustain, FindsASlowdownAfterHeatingAtItsSizeAndTime) {
  const Script hot = scaled_by([](const Call& call) { return call.celsius > 85 ? 1.4 : 1; }, 20);
  const Record record = scripted_run(hot, {.passes = {{"sustain_s", 120}}},
                                     {.sensor = Sensor{}, .throttles_at_c = 85});
  const Sustain sustain = record.section<Sustain>("sustain").value();
  EXPECT_NEAR(sustain.burst_ms, 20, 0.2);
  EXPECT_NEAR(sustain.sustained_ms, 28, 0.3);
  EXPECT_NEAR(sustain.onset_s.value(), 45, 1);
  EXPECT_NEAR(sustain.onset_temperature_c.value(), 85, 1);
  EXPECT_NEAR(sustain.sustained_watts.value(), 10, 0.1);
  EXPECT_NEAR(sustain.duration_s, 120, 0.1);
  EXPECT_THAT(sustain.throttled_by, ElementsAre("cpufreq was active", "the clock of cpu0 fell"));
  EXPECT_TRUE(has_warning(record, "slower_when_sustained"));
  EXPECT_FALSE(has_warning(record, "throttled"));
  EXPECT_NEAR(record.latency_ms.value().median, 20, 0.4);
}

TEST(Sustain, FindsTheStartOfAGradualSlowdown) {
  const auto ramp = [](const Call& call) {
    return 1 + std::clamp((call.celsius - 70) / 60, 0.0, 0.5);
  };
  const Sustain sustain = scripted_run(scaled_by(ramp, 20), {.passes = {{"sustain_s", 120}}})
                              .section<Sustain>("sustain")
                              .value();
  EXPECT_NEAR(sustain.ratio, 1.5, 0.02);
  EXPECT_NEAR(sustain.onset_s.value(), 30, 2);
  EXPECT_THAT(sustain.throttled_by, testing::IsEmpty());
  EXPECT_FALSE(sustain.sustained_watts);
}

TEST(Sustain, FindsABurstOfSecondsInAnHour) {
  const Script turbo{[](const Call& call) { return call.celsius > 48 ? 150 : 100; }};
  const Sustain sustain =
      scripted_run(turbo, {.passes = {{"sustain_s", 3600}}}).section<Sustain>("sustain").value();
  EXPECT_EQ(sustain.ratio, 1.5);
  EXPECT_NEAR(sustain.onset_s.value(), 8, 1);
}

TEST(Sustain, ClocksThatAreSlowToReadDoNotRestTheModel) {
  const Record record =
      scripted_run({[](const Call&) { return 20; }}, {.passes = {{"sustain_s", 600}}},
                   {.reading_state_ms = 640, .throttles_at_c = 85});
  EXPECT_GT(record.section<Sustain>("sustain").value().calls, 0.975 * 30'000);
  EXPECT_TRUE(has_warning(record, "throttled"));
}

TEST(Sustain, APassingDisturbanceIsNoSlowdown) {
  const auto dip = [](const Call& call) { return call.now_s > 20 && call.now_s < 30 ? 2 : 1; };
  const Sustain sustain = scripted_run(scaled_by(dip, 20), {.passes = {{"sustain_s", 60}}})
                              .section<Sustain>("sustain")
                              .value();
  EXPECT_FALSE(sustain.onset_s);
  EXPECT_NEAR(sustain.ratio, 1, 0.02);
}

TEST(Sustain, AtAPaceThatLetsTheMachineCoolItNeverThrottles) {
  const Script hot = scaled_by([](const Call& call) { return call.celsius > 60 ? 1.4 : 1; }, 20);
  const Sustain sustain = scripted_run(hot, {.pace = 100ms, .passes = {{"sustain_s", 120}}})
                              .section<Sustain>("sustain")
                              .value();
  EXPECT_FALSE(sustain.onset_s);
  EXPECT_NEAR(static_cast<double>(sustain.calls), 1200, 1);
  EXPECT_EQ(sustain.missed, 0);
}

TEST(Sustain, EachSideOfAComparisonStartsCold) {
  const Script hot = scaled_by([](const Call& call) { return call.celsius > 60 ? 1.4 : 1; }, 20);
  const auto records = measure_scripts({hot, hot}, {.passes = {{"sustain_s", 40}}}).records;
  EXPECT_NEAR(records[0].section<Sustain>("sustain").value().onset_s.value(), 20, 1);
  EXPECT_FALSE(has_warning(records[0], "started_warm"));
  // Twenty seconds of rest do not undo forty of work.
  EXPECT_TRUE(has_warning(records[1], "started_warm"));
}

TEST(Conditions, ThrottlingDuringTheLatencyPassIsAWarning) {
  const Record record = scripted_run(noisy_script(2, {}, 1), {}, {.throttles_at_c = 40.1});
  EXPECT_TRUE(has_warning(record, "throttled"));
  EXPECT_EQ(record.conditions.value().before.clocks_mhz.at("cpu0"), 2000);
  EXPECT_EQ(record.conditions.value().after.clocks_mhz.at("cpu0"), 1000);
}

TEST(Slowdown, AStepIsFoundWhereItIsAndNoiseAloneIsNone) {
  EXPECT_TRUE(rc::check([] {
    Random random(*rc::gen::arbitrary<std::uint64_t>());
    std::vector<double> levels(*rc::gen::inRange<std::size_t>(20, 300));
    for (double& level : levels) level = 10 + 0.2 * random.uniform();
    RC_ASSERT(!stats::find_slowdown(levels).onset);
    const auto onset = *rc::gen::inRange<std::size_t>(3, levels.size() * 3 / 4);
    const double factor = 1.15 + random.uniform();
    for (std::size_t i = onset; i < levels.size(); ++i) levels[i] *= factor;
    const stats::Slowdown found = stats::find_slowdown(levels);
    RC_ASSERT(found.onset.value() == onset);
    RC_ASSERT(std::fabs(found.sustained / found.burst / factor - 1) < 0.02);
  }));
}

TEST(Slowdown, TwoOddLevelsAtTheStartDoNotHideIt) {
  for (int seed = 0; seed < 100; ++seed) {
    Random random(seed);
    std::vector<double> levels(300, 13);
    std::fill_n(levels.begin(), 15, 10);
    std::fill_n(levels.begin(), 2, seed % 2 == 0 ? 15 : 8);
    for (double& level : levels) level *= 1 + 0.03 * random.uniform();
    const stats::Slowdown found = stats::find_slowdown(levels);
    EXPECT_EQ(found.onset, 15U) << seed;
    EXPECT_NEAR(found.burst, 10.15, 0.15) << seed;
  }
}

TEST(Pace, IsARateOrATime) {
  for (const char* text : {"25hz", "25 Hz", "25fps", "25/s", "40ms", "0.04s"})
    EXPECT_EQ(parse_pace(text), 40ms) << text;
  for (const char* text : {"30", "0hz", "-5hz", "nanhz", "0ms", "2m", "1e9hz", ""})
    EXPECT_THROW(parse_pace(text), BadInput) << text;
}

TEST(Cores, AListReadsBackAsItWasWritten) {
  EXPECT_EQ(format_cores(parse_cores("7, 0:2,3,5")), "0-3,5,7");
  EXPECT_TRUE(rc::check([] {
    const auto set =
        *rc::gen::nonEmpty(rc::gen::container<std::set<int>>(rc::gen::inRange(0, 200)));
    const std::vector<int> cores(set.begin(), set.end());
    RC_ASSERT(parse_cores(format_cores(cores)) == cores);
  }));
}

}  // namespace
}  // namespace infermeter::scripted
