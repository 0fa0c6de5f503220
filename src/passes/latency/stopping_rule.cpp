#include "passes/latency/stopping_rule.hpp"

#include <algorithm>
#include <utility>

#include "base/lists.hpp"
#include "measure/open_gates.hpp"
#include "passes/latency/latency.hpp"
#include "passes/ratios.hpp"
#include "record/history.hpp"
#include "stats/trend.hpp"

namespace infermeter::latency_pass {
namespace {

constexpr Duration quick_run = std::chrono::milliseconds(900);
constexpr Duration quick_share_of_comparison = std::chrono::milliseconds(550);
// A quick comparison looks once at this level, when its planned time is up.
constexpr double planned_look_tail = 0.01;

// A rival whose baseline has failed lacks some ratios.
bool is_compared(const TimedModel& model) {
  const Timings& seen = model.timings();
  return !model.failed() && seen.ratios.size() == seen.rounds.size();
}

}  // namespace

StoppingRule::StoppingRule(const Job& job) : job_(job), method_(job.method) {}

// A mean, a tail or an extreme depends on rare calls, which a few short launches may not meet. A
// pass that is one long launch relies on these launches to tell how launches differ.
bool StoppingRule::may_be_brief() const {
  if (any_pass(method_, &PassSpec::is_too_long_for_visits)) return false;
  return std::ranges::all_of(method_.limits, [](const Limit& limit) {
    return has({"median", "throughput", "corrected", "slowdown"}, limit.figure) ||
           std::ranges::count(launch_figure_names, limit.figure) > 0;
  });
}

bool StoppingRule::is_brief() const { return method_.is_quick && may_be_brief(); }

Duration StoppingRule::planned_time() const {
  const auto models = std::ssize(job_.subjects);
  if (!is_brief()) return method_.budget * models;
  return models == 1 ? quick_run : quick_share_of_comparison * models;
}

bool StoppingRule::is_answered(Models models, const stats::Progress& progress) {
  if (progress.rounds < stats::fewest_rounds) return false;
  const bool is_gated = !method_.limits.empty();
  if (is_gated && method_.stops_when_gates_clear && may_be_brief())
    return !has_open_gate(models, false);
  if (has_converged(models, progress.rounds) && verdicts_are_clear(models, stats::interim_tail))
    return true;
  if (!is_brief() || progress.elapsed + progress.next_round <= planned_time()) return false;
  if (models.size() > 1 && progress.rounds < stats::fewest_rounds_to_converge) return false;
  return verdicts_are_clear(models, std::exchange(has_made_planned_look_, true)
                                        ? stats::interim_tail
                                        : planned_look_tail);
}

// A comparison is after its ratios. Without a baseline only the latencies are left.
bool StoppingRule::has_converged(Models models, int rounds) const {
  return std::ranges::all_of(
      models.subspan(models.size() > 1 ? 1 : 0), [&](const TimedModel& model) {
        if (model.failed()) return true;
        const std::vector<double> levels = levels_ms(model.timings().rounds);
        // A narrow interval is no reason to stop while the level is still moving.
        if (!is_compared(model) && stats::detect_drift(levels)) return false;
        const stats::Interval interval = is_compared(model)
                                             ? stats::ratio_interval(model.timings().ratios)
                                             : stats::median_interval(levels);
        return stats::has_converged(rounds, interval.relative_half_width(), method_.tolerance);
      });
}

bool StoppingRule::verdicts_are_clear(Models models, double tail) const {
  return std::ranges::all_of(models, [&](const TimedModel& model) {
    if (!is_compared(model)) return true;
    const auto verdict_at = [&](double chance) {
      return stats::verdict(stats::ratio_interval(model.timings().ratios, chance),
                            method_.tolerance);
    };
    // The interval that is reported may be of another kind, and so be the wider. A wrong "same" is
    // wrong only at the tolerance's edge, so it needs less than a difference does.
    return verdict_at(stats::usual_tail) != "unsure" &&
           (verdict_at(tail) != "unsure" || verdict_at(planned_look_tail) == "same");
  });
}

Record StoppingRule::record_so_far(Models models, std::size_t position, double tail) const {
  const Timings& seen = models[position].timings();
  const auto launches = static_cast<int>(seen.rounds.size());
  Record record{{.batch = job_.subjects[position].batch}};
  record.rounds = seen.rounds;
  add_latency(record, launches, tail);
  add_launch_figures(record, transformed(seen.launches, costs_of), tail);
  if (is_compared(models[position]))
    record.versus_baseline = comparison_of(seen.ratios, launches, method_.tolerance, tail);
  return record;
}

// The device knows no history. It takes the machine to wander as an unknown one does, unless that
// would stretch the budget, which cannot narrow a wander.
bool StoppingRule::has_open_gate(Models models, bool is_past_budget) const {
  if (method_.limits.empty()) return false;
  const auto is_open_at = [&](const TimedModel& model, double tail) {
    const std::size_t position = &model - models.data();
    Record record = record_so_far(models, position, tail);
    if (!is_past_budget) apply_history(record, {});
    Estimates estimates = estimates_of(record);
    if (is_compared(model) && std::ranges::any_of(method_.limits, &Limit::is_ratio)) {
      const Record baseline = record_so_far(models, job_.subjects[position].baseline, tail);
      std::ranges::copy(ratios_of(record, baseline, tail), std::back_inserter(estimates));
    }
    return infermeter::has_open_gate(estimates, method_, is_past_budget);
  };
  return std::ranges::any_of(models, [&](const TimedModel& model) {
    return !model.failed() &&
           (is_open_at(model, stats::usual_tail) || is_open_at(model, stats::interim_tail));
  });
}

}  // namespace infermeter::latency_pass
