#include "stats/tail.hpp"

#include <algorithm>
#include <cmath>

#include "stats/distributions.hpp"

namespace infermeter::stats {
namespace {

constexpr double one_side = 0.025;

// Counts the independent calls whose share would scatter as much as the launches' shares do.
double calls_worth(const std::vector<Tally>& launches, double calls, double share) {
  double squares = 0;
  for (const Tally& launch : launches)
    squares +=
        std::pow(static_cast<double>(launch.slow) - share * static_cast<double>(launch.calls), 2);
  const auto count = static_cast<int>(launches.size());
  if (count < 2 || squares == 0) return calls;
  const double variance = squares * count / (count - 1) / (calls * calls);
  // A variance from few launches is itself uncertain.
  const double doubt = student_quantile(one_side, count - 1) / normal_quantile(one_side);
  return share * (1 - share) / (variance * doubt * doubt);
}

// A slow launch fits fewer calls into its time, but an application would make as many as ever.
std::vector<Tally> of_equal_length(std::vector<Tally> launches) {
  std::int64_t calls = 0;
  for (const Tally& launch : launches) calls += launch.calls;
  const std::int64_t each = (calls + std::ssize(launches) - 1) / std::ssize(launches);
  for (Tally& launch : launches)
    launch = {each, (launch.slow * each + launch.calls / 2) / launch.calls};
  return launches;
}

template <typename Test>
Interval share_that(const std::vector<std::vector<double>>& launches, Test is_slow) {
  std::vector<Tally> tallies;
  double slow = 0;
  double squared_bursts = 0;
  for (const std::vector<double>& values : launches) {
    Tally& tally = tallies.emplace_back(Tally{.calls = std::ssize(values)});
    double burst = 0;
    for (const double value : values) {
      burst = is_slow(value) ? burst + 1 : 0;
      if (burst == 0) continue;
      ++tally.slow;
      squared_bursts += 2 * burst - 1;
    }
    slow += static_cast<double>(tally.slow);
  }
  const double burst = slow > 0 ? squared_bursts / slow : 1;
  Interval share = share_interval(tallies, burst);
  share.high = std::max(share.high, share_interval(of_equal_length(tallies), burst).high);
  return share;
}

}  // namespace

Interval share_interval(const std::vector<Tally>& launches, double burst) {
  double calls = 0;
  double slow = 0;
  for (const Tally& launch : launches) {
    calls += static_cast<double>(launch.calls);
    slow += static_cast<double>(launch.slow);
  }
  const double share = slow / calls;
  const double effective = std::max(std::min(calls / burst, calls_worth(launches, calls, share)),
                                    static_cast<double>(launches.size()));
  const double hits = share * effective;
  return {share, slow == 0 ? 0 : beta_quantile(one_side, hits, effective - hits + 1),
          slow == calls ? 1 : beta_quantile(1 - one_side, hits + 1, effective - hits)};
}

std::int64_t calls_to_bound(double share) {
  return static_cast<std::int64_t>(std::ceil(std::log(one_side) / std::log1p(-share)));
}

QuantileBounds quantile_bounds(const std::vector<std::vector<double>>& launches,
                               double probability) {
  std::vector<double> sorted;
  for (const std::vector<double>& values : launches)
    sorted.insert(sorted.end(), values.begin(), values.end());
  std::ranges::sort(sorted);
  const double allowed = 1 - probability;
  const auto is_too_often_reached = [&](double level) {
    return share_that(launches, [&](double value) { return value >= level; }).low > allowed;
  };
  const auto may_be_too_often_passed = [&](double level) {
    return share_that(launches, [&](double value) { return value > level; }).high > allowed;
  };
  // Each bound is sought on its own side of the estimate, which therefore lies between them.
  const auto above =
      sorted.begin() +
      static_cast<std::ptrdiff_t>(std::ceil(probability * static_cast<double>(sorted.size() - 1)));
  const auto low = std::partition_point(sorted.begin(), above, is_too_often_reached);
  const auto high = std::partition_point(above, sorted.end(), may_be_too_often_passed);
  return {low == sorted.begin() ? std::nullopt : std::optional(*(low - 1)),
          high == sorted.end() ? std::nullopt : std::optional(*high)};
}

}  // namespace infermeter::stats
