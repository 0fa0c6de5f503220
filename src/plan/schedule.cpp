#include "plan/schedule.hpp"

#include <algorithm>

#include "base/machine/target.hpp"
#include "measure/open_gates.hpp"
#include "passes/spec.hpp"
#include "stats/stopping.hpp"

namespace infermeter {
namespace {

using namespace std::chrono_literals;

constexpr Duration shared_budget = 42s;
constexpr Duration smallest_budget = 140ms;
// A large sweep screens its points: a visit is little more than a load and ten calls.
constexpr Duration screening_budget = 24ms;
constexpr Duration budget_one_by_one = 150ms;
constexpr Duration usual_visit = 500ms;
// Launching a worker would take much of a shorter visit.
constexpr Duration shortest_launch = 200ms;
constexpr int most_visits = 18;
constexpr std::size_t few_points = 100;

// A gate, and a pass that repeats in each visit, need several visits to every point. A queue's job
// has all of its point's visits, so none can be added.
bool suits_screening(const ScheduleRequest& request, std::size_t points, bool has_queue) {
  const auto repeats = [](const PassSpec* pass) {
    return !pass->options.empty() && !pass->runs_once;
  };
  return points > few_points && !request.budget && !has_queue && !request.method.is_gated &&
         std::ranges::none_of(passes_asked_by(request.method), repeats);
}

Duration budget_for(const ScheduleRequest& request, std::size_t points) {
  if (request.budget) return *request.budget;
  if (request.one_by_one) return budget_one_by_one;
  return std::clamp(shared_budget / static_cast<std::int64_t>(points), smallest_budget,
                    Method{}.budget);
}

}  // namespace

Schedule::Schedule(const ScheduleRequest& request, std::size_t points, bool has_queue)
    : request_(request),
      is_screening_(suits_screening(request, points, has_queue)),
      budget_(is_screening_ ? screening_budget : budget_for(request, points)),
      visits_(request.repetitions.value_or(
          std::max(visits_within_budget(), request.method.is_gated ? stats::fewest_rounds : 1))),
      reuses_workers_(!request.fresh_workers &&
                      (request.one_by_one
                           ? visit_length() == budget_
                           : points > few_points && visit_length() < shortest_launch)) {}

int Schedule::visits_within_budget() const {
  if (budget_ < stats::fewest_rounds * shortest_launch)
    return request_.one_by_one || is_screening_ ? 1 : 2;
  return static_cast<int>(
      std::clamp<std::int64_t>(budget_ / usual_visit, stats::fewest_rounds, most_visits));
}

// More repetitions add time, instead of making each visit shorter.
Duration Schedule::visit_length() const { return budget_ / visits_within_budget(); }

int Schedule::visits_owed(const Record* stored, bool is_visited) const {
  if (stored == nullptr) return visits_;
  const SweepState& sweep = stored->sweep.value();
  const int planned =
      std::max(sweep.planned_visits, request_.method.is_gated ? stats::fewest_rounds : 0);
  const int lacking =
      request_.repetitions.value_or(planned) - static_cast<int>(sweep.visits.size());
  const bool is_retried = !is_visited && has_error(*stored) && deserves_retry(*stored);
  if (stored->status != Status::ok) return is_retried ? std::max(lacking, 1) : 0;
  const bool lacks_figures =
      stored->latency_ms.value().samples < request_.method.min_samples ||
      (request_.fresh_workers && !stored->memory_mb && !is_over_rpc(stored->target));
  return std::max(lacking, is_retried || lacks_figures || gates_want_more(*stored) ? 1 : 0);
}

// A failure under a shorter timeout says nothing of this one.
bool Schedule::deserves_retry(const Record& stored) const {
  return request_.retry_failed || stored.method.timeout < request_.method.timeout ||
         stored.method.compile_timeout < request_.method.compile_timeout;
}

bool Schedule::gates_want_more(const Record& stored) const {
  const auto is_on_spread = [](const Limit& limit) {
    return allowed_share(limit) || limit.figure == "mean";
  };
  if (!stored.latency_ms.value().mean_low &&
      std::ranges::any_of(request_.method.limits, is_on_spread))
    return true;
  if (request_.repetitions || has_error(stored) ||
      stored.elapsed_s >= most_budgets_for_gates * to_seconds(budget_))
    return false;
  Method method = request_.method;
  method.budget = budget_;
  return !method.limits.empty() && has_open_gate(estimates_of(stored), method, true);
}

int Schedule::planned_visits(const Record& record, int planned_before) const {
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
