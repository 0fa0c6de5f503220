#include <algorithm>

#include "base/system/cores.hpp"
#include "measure/open_gates.hpp"
#include "measure/rounds.hpp"
#include "passes/latency/latency.hpp"
#include "stats/interval.hpp"
#include "stats/trend.hpp"

namespace infermeter::latency_pass {
namespace {

using namespace std::chrono_literals;

// A turn is short enough that the machine rarely changes between two models' blocks.
constexpr Duration turn_length = 8ms;
constexpr Duration longest_block = 500ms;
// The fewest launches may stretch a budget this far, or threefold if that is more.
constexpr Duration longest_stretch = 12s;

class Launches {
 public:
  Launches(const PassContext& context, Measurements all)
      : job_(context.job),
        testbed_(context.testbed),
        budget_(job_.method.budget * std::ssize(all)) {
    models_.reserve(all.size());
    for (const Measurement& one : all) {
      models_.emplace_back(one.subject, job_.method, one.setup.threads, interleaved(),
                           testbed_.clock);
      if (one.visit.error) models_.back().fail(*one.visit.error);
    }
  }

  void run(const ProgressListener& on_progress) {
    start_ = testbed_.clock.now();
    run_rounds({.budget = budget_,
                .take = [&](int /*round*/) { run_round(); },
                .all_failed = [&] { return all_failed(); },
                .review = [&](stats::Progress& progress) { review(progress); },
                .has_open_gate = [&](bool is_past_budget) { return has_open(is_past_budget); }},
               testbed_.clock, on_progress);
    if (!relaunching_) retire_all();
  }

  const Timings& timings(std::size_t model) const { return models_[model].timings(); }

 private:
  bool interleaved() const { return job_.subjects.size() > 1; }
  const TimedModel* baseline_of(const TimedModel& model) const {
    const auto position = &model - models_.data();
    return position == 0 ? nullptr : &models_[job_.subjects[position].baseline];
  }
  Duration elapsed() const { return testbed_.clock.now() - start_; }
  Duration spent() const { return elapsed() - not_charged_; }

  // Cores differ, by design or because of their neighbours, so single-threaded models share one.
  bool models_share_a_core() const {
    return interleaved() && std::ranges::all_of(job_.subjects, [](const Subject& subject) {
             return subject.point.threads == 1 && subject.point.device == "cpu";
           });
  }

  Duration launch_all() {
    const Duration before = elapsed();
    shared_core_.reset();
    for_each_in_turn(models_, rounds_, [&](TimedModel& model) {
      model.launch(testbed_.launcher, shared_core_);
      // The scheduler knows which core is free, so the first model's is taken.
      if (!shared_core_ && models_share_a_core()) shared_core_ = model.stay_on_core();
    });
    const Duration overhead = elapsed() - before;
    const int still_needed = stats::fewest_rounds - rounds_ - 1;
    const Duration limit = std::max(3 * budget_, longest_stretch * std::ssize(models_));
    // A gate takes the time for launches, since blocks would give it false verdicts.
    if (still_needed <= 0 || job_.method.is_gated || spent() + overhead * still_needed <= limit)
      return overhead;
    // More launches are too dear, so these workers stay, and blocks spread over a whole budget
    // stand in for launches.
    relaunching_ = false;
    not_charged_ = elapsed();
    return {};
  }

  void retire_all() {
    for (TimedModel& model : models_) not_charged_ += model.retire();
  }

  void run_round() {
    const Duration overhead = relaunching_ ? launch_all() : Duration{};
    const auto models = std::ssize(models_);
    const Duration end =
        elapsed() + stats::sampling_time(budget_ / models, overhead / models) * models;
    for (TimedModel& model : models_) model.begin_round(elapsed());
    interleaved() ? sample_in_turns(end) : sample_alone(models_.front(), end);
    for (TimedModel& model : models_) model.end_round(baseline_of(model));
    if (relaunching_) retire_all();
    ++rounds_;
  }

  void sample_alone(TimedModel& model, Duration end) {
    while (!model.failed() &&
           (model.samples_owed() > 0 || elapsed() + model.typical_call() < end)) {
      const Duration owed = model.typical_call() * (model.samples_owed() - 1);
      model.time_block(std::clamp(std::max(end - elapsed(), owed), 0ns, longest_block));
    }
  }

  void sample_in_turns(Duration end) {
    // A core that idles between turns comes back with cold caches, above all in a virtual machine.
    const StayOnCore busy(shared_core_);
    const auto owes_samples = [](const TimedModel& model) { return model.samples_owed() > 0; };
    do {
      for (const int turn : {rounds_, rounds_ + 1}) {
        for_each_in_turn(models_, turn, [](TimedModel& model) { model.time_block(turn_length); });
      }
    } while (!all_failed() && (elapsed() < end || std::ranges::any_of(models_, owes_samples)));
  }

  bool all_failed() const { return std::ranges::all_of(models_, &TimedModel::failed); }

  // A comparison is after its ratios. Without a baseline only the latencies are left.
  bool within_tolerance(const TimedModel& model) const {
    const TimedModel* baseline = baseline_of(model);
    if (model.failed() || (interleaved() && baseline == nullptr)) return true;
    const bool comparing = baseline != nullptr && !baseline->failed();
    const Timings& seen = model.timings();
    // A narrow interval is no reason to stop while the level is still moving.
    if (!comparing && stats::detect_drift(levels_ms(seen.rounds))) return false;
    const stats::Interval interval = comparing ? stats::ratio_interval(seen.ratios)
                                               : stats::median_interval(levels_ms(seen.rounds));
    return stats::has_converged(rounds_, interval.relative_half_width(), job_.method.tolerance);
  }

  void review(stats::Progress& progress) const {
    const auto every_model = [&](auto holds) { return std::ranges::all_of(models_, holds); };
    // Blocks of one launch agree too easily, so they use the whole budget.
    const bool may_converge = relaunching_ && rounds_ >= stats::fewest_rounds_to_converge;
    progress.within_tolerance = may_converge && every_model([&](const TimedModel& model) {
                                  return within_tolerance(model);
                                });
    progress.enough_samples = every_model([&](const TimedModel& model) {
      return model.failed() || model.timings().samples >= job_.method.min_samples;
    });
    progress.elapsed = spent();
    progress.next_round = spent() / rounds_;
  }

  bool has_open(bool is_past_budget) const {
    return !job_.method.limits.empty() &&
           std::ranges::any_of(models_, [&](const TimedModel& model) {
             return !model.failed() &&
                    has_open_gate(estimates_of(so_far(model)), job_.method, is_past_budget);
           });
  }

  Record so_far(const TimedModel& model) const {
    const Timings& seen = model.timings();
    Record record{{.batch = job_.subjects[&model - models_.data()].batch}};
    record.rounds = seen.rounds;
    add_latency(record, rounds_);
    if (std::ssize(seen.ratios) == rounds_)
      record.versus_baseline = comparison_of(seen.ratios, rounds_, job_.method.tolerance);
    return record;
  }

  const Job& job_;
  const Testbed& testbed_;
  Duration budget_;
  std::vector<TimedModel> models_;
  std::optional<int> shared_core_;
  Duration start_{};
  Duration not_charged_{};
  int rounds_ = 0;
  bool relaunching_ = true;
};

}  // namespace

void time_launches(const PassContext& context, Measurements all) {
  Launches launches(context, all);
  launches.run(context.on_progress);
  for (std::size_t i = 0; i < all.size(); ++i) {
    observe(all[i], launches.timings(i),
            {.is_interleaved = all.size() > 1,
             .baseline = i > 0 ? std::optional(all[i].subject.baseline) : std::nullopt});
  }
}

}  // namespace infermeter::latency_pass
