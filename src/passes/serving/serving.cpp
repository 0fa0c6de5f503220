#include "passes/serving/serving.hpp"

#include <algorithm>

#include "base/machine/target.hpp"
#include "base/random.hpp"
#include "base/units.hpp"
#include "measure/load_generator.hpp"
#include "measure/open_gates.hpp"
#include "measure/rounds.hpp"

namespace infermeter::serving_pass {
namespace {

constexpr int responses_per_launch = 4000;
constexpr int planned_launches = 6;
// Too few requests stretch the budget this many times.
constexpr int most_budgets_for_requests = 4;
// These halvings find the highest rate to within 2% of the capacity.
constexpr int trials_for_gates = 6;
constexpr double lowest_rate = 0.1;

bool is_served(const Point& point) { return point.rate() || point.choice("concurrency"); }

// One subject at one rate.
struct Trial {
  Measurement* one;
  Observation seen;
  Duration backlog{};

  bool has_stopped() const { return one->has_failed(name); }
};

enum class Keeps { no, cannot_tell, yes };

// Without a bound on a tail, the slowest response is the best hint.
Keeps keeps_to(const std::vector<Limit>& limits, const Serving& serving) {
  Keeps keeps = serving.sustained ? Keeps::yes : Keeps::no;
  for (const Estimate& estimate : response_estimates(serving)) {
    for (const Limit& limit : limits) {
      if (limit.figure != estimate.figure || limit.is_ratio || estimate.high <= limit.value)
        continue;
      const bool may_keep = std::isinf(estimate.high) && serving.response_ms.max <= limit.value;
      keeps = std::min(keeps, may_keep ? Keeps::cannot_tell : Keeps::no);
    }
  }
  return keeps;
}

bool clearly_fails(const std::vector<Limit>& limits, const Serving& serving) {
  return std::ranges::any_of(response_estimates(serving), [&](const Estimate& estimate) {
    return std::ranges::any_of(limits, [&](const Limit& limit) {
      return limit.figure == estimate.figure && !limit.is_ratio && estimate.low > limit.value;
    });
  });
}

// Two queues that both grow without end differ only by their calls.
double last_ratio(const Observation& seen, const Observation& baseline) {
  const ServedLaunch& own = seen.launches.back();
  const ServedLaunch& theirs = baseline.launches.back();
  if (!serving_of(seen).sustained && !serving_of(baseline).sustained)
    return own.service_ms / theirs.service_ms;
  return stats::median(own.responses.samples_ms) / stats::median(theirs.responses.samples_ms);
}

class ServingPass final : public Pass {
 public:
  using Pass::Pass;

  void run(Measurements all) override {
    std::vector<Trial> trials;
    for (Measurement& one : all) {
      const Point& point = one.subject.point;
      if (!is_served(point)) continue;
      Trial trial{&one, {std::stoi(point.choice("concurrency").value_or("1"))}};
      one.attempt(name, [&] { require_room(one.subject, trial.seen.concurrency); });
      if (point.rate() == "max") {
        one.attempt(name, [&] { one.observe(name, at_highest_rate(trial)); });
        continue;
      }
      if (const auto rate = point.rate()) trial.seen.per_s = parse_rate(*rate);
      trials.push_back(std::move(trial));
    }
    if (trials.empty()) return;
    take_launches(
        trials, all, [&](const Serving& serving) { return serving.sustained; },
        [&](const Serving& serving) {
          return has_open_gate(response_estimates(serving), method_, true);
        });
    for (const Trial& trial : trials) trial.one->observe(name, trial.seen);
  }

 private:
  using Question = std::function<bool(const Serving&)>;

  void require_room(const Subject& subject, int concurrency) const {
    if (is_over_rpc(subject.point.target))
      throw Failure("an RPC server cannot serve requests: use --on ssh:// or a fleet");
    if (concurrency > 1 && subject.holds_device)
      throw Failure("{} holds one copy of a model", subject.point.device);
    const std::int64_t bytes = saturating_product(subject.model.size_bytes, concurrency);
    if (bytes > memory_to_fit(testbed_.platform) / 2)
      throw Failure("{} copies of the model have {}, which is too much for this machine",
                    concurrency, format_bytes(bytes));
  }

  void add_launch(Trial& trial, int round) const {
    Observation& seen = trial.seen;
    const Duration for_requests =
        from_seconds(seen.per_s ? static_cast<double>(requests_wanted({})) / *seen.per_s : 0);
    const Duration all =
        std::clamp(for_requests, method_.budget, most_budgets_for_requests * method_.budget);
    const auto worker = launch_warm(trial.one->subject, method_, testbed_);
    const Served served = worker->serve(
        {seen.concurrency, seen.per_s, Random(trial.one->subject.point.seed, round)(),
         trial.backlog, all / planned_launches, 2 * seen.concurrency, responses_per_launch});
    trial.backlog = served.backlog;
    const Block& block = served.responses;
    seen.launches.push_back({calls_of(block), to_seconds(block.wall_time),
                             to_ms(served.busy) / static_cast<double>(block.calls),
                             static_cast<double>(worker->peak_memory()) / 1e6});
  }

  // The subjects take turns by launches, and meet the same arrivals if their rates are equal.
  void take_launches(std::span<Trial> trials, Measurements all, const Question& wants_requests,
                     const Question& is_open) const {
    const auto any = [&](const Question& holds) {
      return std::ranges::any_of(trials, [&](const Trial& trial) {
        return !trial.has_stopped() && holds(serving_of(trial.seen));
      });
    };
    const auto take = [&](int round) {
      for_each_in_turn(trials, round, [&](Trial& trial) {
        trial.one->attempt(name, [&] { add_launch(trial, round); });
      });
      for (Trial& trial : trials) {
        const auto baseline =
            all.empty() ? trials.end()
                        : std::ranges::find(trials, &all[trial.one->subject.baseline], &Trial::one);
        if (baseline == trials.end() || baseline->one == trial.one || trial.has_stopped() ||
            baseline->has_stopped())
          continue;
        trial.seen.ratios.push_back(last_ratio(trial.seen, baseline->seen));
      }
    };
    const Duration budget = method_.budget * std::ssize(trials);
    const auto review = [&](stats::Progress& progress) {
      progress.enough_samples =
          progress.elapsed >= most_budgets_for_requests * budget ||
          !any([&](const Serving& serving) {
            return serving.requests < requests_wanted(serving) && wants_requests(serving);
          });
    };
    run_rounds({.label = name,
                .budget = budget,
                .take = take,
                .all_failed = [&] { return std::ranges::all_of(trials, &Trial::has_stopped); },
                .review = review,
                .has_open_gate = [&](bool /*is_past_budget*/) { return any(is_open); }},
               testbed_.clock, context_.on_progress);
  }

  // Halves the span between a rate that keeps to the gates and one that does not, from the
  // capacity down. Returns the highest trial that kept, or else the lowest.
  Observation at_highest_rate(Trial trial) const {
    const auto keeps = [&](const Serving& serving) { return keeps_to(method_.limits, serving); };
    const bool is_gated = std::ranges::any_of(method_.limits, [](const Limit& limit) {
      return !limit.is_ratio && has({"median", "mean", "p90", "p99", "max"}, limit.figure);
    });
    const auto serve = [&](std::optional<double> per_s) {
      trial = {trial.one, {trial.seen.concurrency, per_s}};
      const auto wants_requests = [&](const Serving& serving) {
        return per_s && is_gated && serving.sustained &&
               has_open_gate(response_estimates(serving), method_, true);
      };
      take_launches({&trial, 1}, {}, wants_requests, [&](const Serving& serving) {
        return per_s && keeps(serving) == Keeps::cannot_tell;
      });
      if (trial.has_stopped()) throw Failure("{}", trial.one->visit.failed_passes.at(name));
      return serving_of(trial.seen);
    };
    double high = serve(std::nullopt).capacity_per_s;
    double low = 0;
    std::optional<Observation> best;
    std::optional<double> too_high;
    for (int made = 0; made < trials_for_gates && (is_gated || !best); ++made) {
      // Without a gate, a rate need only be sustained, which one just below the capacity is.
      const double rate =
          std::max(is_gated ? (low + high) / 2 : high * (0.95 - 0.05 * made), lowest_rate);
      const Serving serving = serve(rate);
      if (clearly_fails(method_.limits, serving)) too_high = rate;
      const bool has_kept = keeps(serving) != Keeps::no;
      (has_kept ? low : high) = rate;
      if (has_kept) best = trial.seen;
    }
    Observation found = best.value_or(trial.seen);
    found.too_high_per_s = too_high;
    return found;
  }
};

}  // namespace

PassSpec spec() {
  using enum Shown;
  return {
      .name = name,
      .applies_to = is_served,
      .runs_once = true,
      .start = start_pass<ServingPass>,
      .summarise = summarise,
      .section_types = {{name, through_type<Serving>}},
      .figures =
          {{"offered_per_s", in_section(name, "/offered_per_s"), on_page, "", Unit::per_second},
           {"completed_per_s", in_section(name, "/completed_per_s"), on_page, "", Unit::per_second},
           {"capacity_per_s", in_section(name, "/capacity_per_s"), on_page, "", Unit::per_second},
           {"sustained_rate", in_section(name, "/sustained"), on_page},
           {"utilisation", in_section(name, "/utilisation"), on_page},
           {"response_median_ms", in_section(name, "/response_ms/median"), on_page, "", Unit::ms},
           {"response_p90_ms", in_section(name, "/response_ms/p90"), on_page, "", Unit::ms},
           {"response_p99_ms", in_section(name, "/response_ms/p99"), on_page, "", Unit::ms}},
      .estimate = estimate,
      .describe = describe,
      .tabulate = tabulate};
}

}  // namespace infermeter::serving_pass
