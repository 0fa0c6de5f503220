#include "measure/open_gates.hpp"

#include <algorithm>

#include "stats/tail.hpp"

namespace infermeter {
namespace {

// Bounds cannot allow for a burst or a slow launch that was never seen. These are enough to meet
// bursts of ten calls, or a slow launch in six, where twice the allowed share of calls is slow.
constexpr double slow_calls_to_expect = 20;
constexpr std::int64_t most_launches_to_expect = 18;

bool has_seen_enough(const Estimate& estimate, double share) {
  const std::int64_t launches =
      std::min(stats::calls_to_bound(std::min(2 * share, 0.9)), most_launches_to_expect);
  return static_cast<double>(estimate.samples) * share >= slow_calls_to_expect &&
         estimate.launches >= launches;
}

bool is_open(const Estimate& estimate, const Limit& limit) {
  if (estimate.low > limit.value) return false;
  const std::optional<double> share = allowed_share(limit);
  if (share && !has_seen_enough(estimate, *share)) return true;
  return limit.value > 0 && estimate.holds(limit.value);
}

bool is_worth_stretching_for(const Limit& limit, const Method& method, bool is_paced) {
  const std::optional<double> share = allowed_share(limit);
  if (!is_paced) return share.has_value();
  // At so slow a pace that the frames could never bound the tail, waiting is in vain.
  return !share || !method.pace ||
         static_cast<double>(stats::calls_to_bound(*share)) * to_seconds(*method.pace) <=
             most_budgets_for_gates * to_seconds(method.budget);
}

}  // namespace

bool has_open_gate(const Estimates& estimates, const Method& method, bool is_past_budget) {
  return std::ranges::any_of(method.limits, [&](const Limit& limit) {
    return std::ranges::any_of(estimates, [&](const Estimate& estimate) {
      return estimate.figure == limit.figure && estimate.is_ratio == limit.is_ratio &&
             is_open(estimate, limit) &&
             (!is_past_budget || is_worth_stretching_for(limit, method, estimate.is_paced));
    });
  });
}

std::int64_t paced_calls_wanted_per_launch(const Method& method) {
  double wanted = 0;
  for (const Limit& limit : method.limits) {
    const std::optional<double> share = allowed_share(limit);
    if (share && is_worth_stretching_for(limit, method, true))
      wanted = std::max(wanted, slow_calls_to_expect / *share / most_launches_to_expect);
  }
  return static_cast<std::int64_t>(std::ceil(wanted));
}

}  // namespace infermeter
