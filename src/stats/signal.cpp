#include "stats/signal.hpp"

#include <algorithm>
#include <cmath>

#include "stats/descriptive.hpp"

namespace infermeter::stats {
namespace {

Ticks::iterator first_after(Ticks ticks, double time_s) {
  return std::ranges::upper_bound(ticks, time_s, {}, &Tick::time_s);
}

double count_at(Ticks ticks, double time_s) {
  const auto next = first_after(ticks, time_s);
  const Tick& last = *(next - 1);
  if (next == ticks.end()) return last.value;
  return std::lerp(last.value, next->value, (time_s - last.time_s) / (next->time_s - last.time_s));
}

// A meter whose readings come late gives such a step. It would widen any scatter but a median one.
bool has_step_near_an_end(std::span<const double> levels) {
  constexpr double smallest_effect_on_mean = 0.01;
  const double usual = median({levels.begin(), levels.end()});
  const double step = std::max(std::fabs(levels.front() - usual), std::fabs(levels.back() - usual));
  const double excess = std::fabs(mean(levels) - usual);
  return excess > smallest_effect_on_mean * usual && step > 6 * scatter_of_neighbours(levels);
}

}  // namespace

double held_mean(Ticks ticks, double from_s, double to_s) {
  double area = 0;
  double done_s = from_s;
  for (auto next = std::max(first_after(ticks, from_s), ticks.begin() + 1); done_s < to_s; ++next) {
    const double until_s = next == ticks.end() ? to_s : std::min(next->time_s, to_s);
    area += (next - 1)->value * (until_s - done_s);
    done_s = until_s;
    if (next == ticks.end()) break;
  }
  return area / (to_s - from_s);
}

std::optional<double> counter_rate(Ticks ticks, double from_s, double to_s) {
  if (ticks.empty() || ticks.front().time_s > from_s || ticks.back().time_s < to_s)
    return std::nullopt;
  return (count_at(ticks, to_s) - count_at(ticks, from_s)) / (to_s - from_s);
}

// A gap is a whole number of periods. The shortest may only follow an update that came late.
double update_period_s(Ticks ticks) {
  std::vector<double> gaps;
  for (std::size_t i = 1; i < ticks.size(); ++i)
    gaps.push_back(ticks[i].time_s - ticks[i - 1].time_s);
  std::ranges::sort(gaps);
  const double rough = gaps[(gaps.size() - 1) / 4];
  for (double& gap : gaps) gap /= std::max(1.0, std::round(gap / rough));
  return median(gaps);
}

bool is_moving(std::span<const double> levels) {
  if (has_step_near_an_end(levels)) return true;
  constexpr double smallest_move = 0.005;
  const std::size_t half = levels.size() / 2;
  const double move = std::fabs(mean(levels.last(half)) - mean(levels.first(half)));
  // The differences of neighbours show the scatter without the trend.
  double squares = 0;
  for (std::size_t i = 1; i < levels.size(); ++i) squares += std::pow(levels[i] - levels[i - 1], 2);
  const double error = std::sqrt(squares / static_cast<double>((levels.size() - 1) * half));
  return move > smallest_move * mean(levels) && move > 4 * error;
}

}  // namespace infermeter::stats
