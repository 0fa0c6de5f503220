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

}  // namespace

bool has_open_gate(const Record& record, const std::vector<Limit>& limits, Regime regime) {
  return std::ranges::any_of(limits, [&](const Limit& limit) {
    return std::ranges::any_of(estimates_of(record, limit.figure), [&](const Estimate& estimate) {
      return estimate.regime == regime && is_open(estimate, limit);
    });
  });
}

std::vector<Limit> limits_to_stretch_for(const Method& method, Regime regime) {
  std::vector<Limit> limits = method.limits;
  std::erase_if(limits, [&](const Limit& limit) {
    const std::optional<double> share = allowed_share(limit);
    if (regime == Regime::tight) return !share;
    // At so slow a pace that the frames could never bound the tail, waiting is in vain.
    return share && method.pace &&
           static_cast<double>(stats::calls_to_bound(*share)) * to_seconds(*method.pace) >
               most_budgets_for_gates * to_seconds(method.budget);
  });
  return limits;
}

std::int64_t samples_wanted_per_launch(const std::vector<Limit>& limits) {
  double wanted = 0;
  for (const Limit& limit : limits) {
    if (const auto share = allowed_share(limit))
      wanted = std::max(wanted, slow_calls_to_expect / *share / most_launches_to_expect);
  }
  return static_cast<std::int64_t>(std::ceil(wanted));
}

}  // namespace infermeter
