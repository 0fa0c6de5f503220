#include <algorithm>
#include <cmath>
#include <numeric>

#include <rapidcheck.h>

#include "stats/descriptive.hpp"
#include "stats/interval.hpp"
#include "stats/stopping.hpp"
#include "stats/trend.hpp"
#include "support.hpp"

namespace infermeter::stats {
namespace {

using namespace std::chrono_literals;
using Values = std::vector<double>;

Values one_to(int count) {
  Values values(count);
  std::iota(values.begin(), values.end(), 1);
  return values;
}

Values any_levels() {
  const auto thousandths =
      *rc::gen::container<std::vector<int>>(*rc::gen::inRange(2, 70), rc::gen::inRange(500, 2000));
  return {thousandths.begin(), thousandths.end()};
}

TEST(Descriptive, MatchesNumPy) {
  EXPECT_EQ(median({5, 1, 4, 2}), 3);
  EXPECT_DOUBLE_EQ(quantile(one_to(20), 0.9), 18.1);
  EXPECT_DOUBLE_EQ(standard_deviation(Values{1e15 + 1, 1e15 + 2, 1e15 + 3}), 1);
  EXPECT_THROW(median({}), std::invalid_argument);
  EXPECT_EQ(upper_quantile(one_to(199), 0.99), std::nullopt);
  EXPECT_DOUBLE_EQ(upper_quantile(one_to(200), 0.99).value(), 198.01);
}

TEST(MedianInterval, UsesTheSignTestsRanks) {
  for (const auto& [count, rank] : {std::pair{6, 1}, {8, 1}, {9, 2}, {12, 3}, {20, 6}, {100, 40}}) {
    EXPECT_EQ(median_interval(one_to(count)).low, rank);
    EXPECT_EQ(median_interval(one_to(count)).high, count + 1 - rank);
  }
}

TEST(MedianInterval, IsStudentsBelowSixValues) {
  const Interval interval = median_interval(Values{std::exp(-0.1), 1, std::exp(0.1)});
  EXPECT_NEAR(std::log(interval.high), 4.302653 * 0.1 / std::sqrt(3), 1e-6);
}

// Powers of 3 have distinct pairwise sums in a known order: 1+1, 1+3, 3+3, 1+9, 3+9, 9+9, 1+27...
TEST(RatioInterval, UsesWilcoxonsRanks) {
  for (const auto& [count, sum] : {std::pair{6, 2}, {7, 6}, {8, 10}, {9, 18}, {10, 36}}) {
    Values ratios;
    for (int i = 0; i < count; ++i) ratios.push_back(std::exp(std::pow(3, i) / 1000));
    EXPECT_NEAR(std::log(ratio_interval(ratios).low) * 2000, sum, 1e-6) << count;
  }
}

TEST(Intervals, HoldTheirEstimateAndFollowTheUnit) {
  EXPECT_TRUE(rc::check([] {
    const Values levels = any_levels();
    Values scaled(levels.rbegin(), levels.rend());
    for (double& level : scaled) level *= 8;
    for (const auto estimator : {median_interval, ratio_interval}) {
      const Interval interval = estimator(levels, usual_tail);
      RC_ASSERT(interval.low <= interval.estimate);
      RC_ASSERT(interval.estimate <= interval.high);
      RC_ASSERT(std::fabs(estimator(scaled, usual_tail).high / interval.high - 8) < 1e-9);
    }
  }));
}

TEST(Intervals, AreWiderAtAnInterimLook) {
  EXPECT_TRUE(rc::check([] {
    const Values levels = *rc::gen::container<Values>(
        *rc::gen::inRange(11, 60),
        rc::gen::map(rc::gen::inRange(1, 1000), [](int n) { return 1.0 * n; }));
    for (const auto estimator : {median_interval, ratio_interval}) {
      RC_ASSERT(estimator(levels, interim_tail).low <= estimator(levels, usual_tail).low);
      RC_ASSERT(estimator(levels, interim_tail).high >= estimator(levels, usual_tail).high);
    }
  }));
}

TEST(MarginOfDepartures, IgnoresARareOneAndCoversTwoSpeeds) {
  Values departures(19, 0.01);
  departures.push_back(1);
  EXPECT_NEAR(margin_of_departures(departures), 0.017, 0.001);
  EXPECT_NEAR(margin_of_departures(Values{0, 0, 0, 0.4, 0.4}), 0.506, 0.001);
}

TEST(RatioInterval, SwappingTheSidesInvertsIt) {
  EXPECT_TRUE(rc::check([] {
    const Values ratios = any_levels();
    Values inverses = ratios;
    for (double& ratio : inverses) ratio = 1 / ratio;
    RC_ASSERT(std::fabs(ratio_interval(ratios).low * ratio_interval(inverses).high - 1) < 1e-9);
  }));
}

TEST(Drift, FindsTrendsStepsAndWavesButNotScatter) {
  EXPECT_NEAR(detect_drift(Values{100, 102, 104, 106, 108, 110}).value(), 0.1, 0.001);
  EXPECT_TRUE(detect_drift(Values{10, 10.1, 10, 10.1, 10, 11, 11.1, 11, 11.1, 11}));
  EXPECT_NEAR(detect_drift(Values{10, 10, 10, 11, 12, 12, 12, 12, 11, 10, 10, 10}).value(), 0.2,
              1e-9);
  EXPECT_FALSE(detect_drift(Values{10, 11, 9, 11, 10, 9, 11, 10}));
  EXPECT_FALSE(detect_drift(Values(9, 1.7)));
}

TEST(Verdict, FollowsTheContract) {
  EXPECT_EQ(verdict({1.005, 1.002, 1.009}, 0.01), "same");
  EXPECT_EQ(verdict({1.008, 1.002, 1.011}, 0.01), "slower");
  EXPECT_EQ(verdict({0.99, 0.98, 0.999}, 0.01), "faster");
  EXPECT_EQ(verdict({1.005, 0.999, 1.011}, 0.01), "unsure");
}

TEST(Stopping, NeedsThreeRoundsAndEnoughSamples) {
  EXPECT_FALSE(should_stop({.rounds = 2, .elapsed = 1h}, 3s));
  EXPECT_TRUE(should_stop({.rounds = 3, .elapsed = 2s, .next_round = 2s}, 3s));
  EXPECT_FALSE(should_stop({.rounds = 3, .elapsed = 2s, .next_round = 1s}, 3s));
  EXPECT_FALSE(should_stop({.rounds = 9, .is_answered = true, .enough_samples = false}, 3s));
  EXPECT_FALSE(has_converged(5, 0, 0.01));
  EXPECT_TRUE(has_converged(6, 0.01, 0.01));
}

}  // namespace
}  // namespace infermeter::stats
