#include "sweep/pace.hpp"

#include <algorithm>

#include "base/target.hpp"
#include "stats/stopping.hpp"

namespace infermeter {
namespace {

using namespace std::chrono_literals;

constexpr Duration shared_budget = 42s;
constexpr Duration smallest_budget = 140ms;
constexpr Duration budget_one_by_one = 150ms;
constexpr Duration usual_visit = 500ms;
// Launching a worker would take much of a shorter visit.
constexpr Duration shortest_launch = 200ms;
constexpr int most_visits = 18;
constexpr std::size_t few_points = 100;

int visits_within(Duration budget, const PaceRequest& request) {
  if (budget < stats::fewest_rounds * shortest_launch) return request.one_by_one ? 1 : 2;
  return static_cast<int>(
      std::clamp<std::int64_t>(budget / usual_visit, stats::fewest_rounds, most_visits));
}

Duration budget_for(std::size_t points) {
  return std::clamp(shared_budget / static_cast<std::int64_t>(points), smallest_budget,
                    Method{}.budget);
}

}  // namespace

Pace::Pace(const PaceRequest& request, std::size_t points)
    : request_(request),
      budget_(request.budget.value_or(request.one_by_one ? budget_one_by_one : budget_for(points))),
      visits_(request.repetitions.value_or(visits_within(budget_, request_))),
      reuses_workers_(!request.fresh_workers &&
                      (request.one_by_one
                           ? visit_length() == budget_
                           : points > few_points && visit_length() < shortest_launch)) {}

// More repetitions add time, instead of making each visit shorter.
Duration Pace::visit_length() const { return budget_ / visits_within(budget_, request_); }

int Pace::visits_owed(const Record* stored) const {
  if (stored == nullptr) return visits_;
  const SweepState& sweep = stored->sweep.value();
  const int lacking =
      request_.repetitions.value_or(sweep.planned_visits) - static_cast<int>(sweep.visits.size());
  if (stored->status != Status::ok) return request_.retry_failed ? std::max(lacking, 1) : 0;
  const bool lacks_figures =
      stored->latency_ms.value().samples < request_.min_samples ||
      (request_.fresh_workers && !stored->memory_mb && !is_over_tvm_rpc(stored->target));
  return std::max(lacking, lacks_figures ? 1 : 0);
}

int Pace::planned_visits(const Record& record, int planned_before) const {
  const auto made = static_cast<int>(record.sweep.value().visits.size());
  if (request_.repetitions) return std::max(*request_.repetitions, made);
  if (record.converged) return made;
  if (planned_before > 0 && made != 1) return std::max(planned_before, made);
  // A slow model stretches the budget only as far as an interval needs.
  const double affordable = made == 0 ? visits_ : 1.5 * to_seconds(budget_) / record.elapsed_s;
  return static_cast<int>(
      std::clamp<double>(affordable, std::min(visits_, stats::fewest_rounds), visits_));
}

}  // namespace infermeter
