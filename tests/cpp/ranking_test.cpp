#include "stats/ranking.hpp"

#include <algorithm>
#include <cmath>

#include "base/random.hpp"
#include "stats/descriptive.hpp"
#include "support.hpp"

namespace infermeter::stats {
namespace {

using Values = std::vector<double>;

// Few levels, so that there are ties.
Values draw(Random& random, std::size_t count) {
  const std::uint64_t levels = 2 + random.below(20);
  Values values(count);
  for (double& value : values) value = static_cast<double>(random.below(levels));
  return values;
}

double sign(double value) { return value == 0 ? 0 : std::copysign(1.0, value); }

TEST(Ranking, KendallsTauIsItsDefinition) {
  Random random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const Values x = draw(random, random.below(40));
    const Values y = draw(random, x.size());
    double agreement = 0;
    double untied_x = 0;
    double untied_y = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
      for (std::size_t j = 0; j < i; ++j) {
        agreement += sign(x[i] - x[j]) * sign(y[i] - y[j]);
        untied_x += std::fabs(sign(x[i] - x[j]));
        untied_y += std::fabs(sign(y[i] - y[j]));
      }
    }
    const double scale = std::sqrt(untied_x * untied_y);
    EXPECT_NEAR(kendall_tau(x, y).value_or(9), scale > 0 ? agreement / scale : 9, 1e-12);
  }
}

TEST(Ranking, SpearmansRhoSharesRanksAmongTies) {
  // The ranks are 1, 2.5, 2.5, 4 and 1, 3, 2, 4.
  EXPECT_NEAR(spearman_rho(Values{1, 5, 5, 9}, Values{0, 30, 20, 99}).value(), std::sqrt(0.9),
              1e-12);
  EXPECT_EQ(spearman_rho(Values{1, 2, 3}, Values{9, 4, 1}), -1);
  EXPECT_EQ(spearman_rho(Values{1, 2, 3}, Values{4, 4, 4}), std::nullopt);
}

TEST(Ranking, TheFrontIsEveryPointThatNoneBeats) {
  Random random(2);
  for (int trial = 0; trial < 200; ++trial) {
    const Values x = draw(random, random.below(30));
    const Values y = draw(random, x.size());
    const std::vector<std::size_t> front = pareto_front(x, y);
    for (std::size_t i = 0; i < x.size(); ++i) {
      bool beaten = false;
      for (std::size_t j = 0; j < x.size(); ++j) {
        beaten = beaten || (x[j] <= x[i] && y[j] <= y[i] && x[j] + y[j] < x[i] + y[i]);
      }
      EXPECT_EQ(std::ranges::count(front, i), beaten ? 0 : 1);
    }
  }
}

}  // namespace
}  // namespace infermeter::stats
