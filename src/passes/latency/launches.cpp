#include <algorithm>
#include <functional>

#include "base/lists.hpp"
#include "base/system/cores.hpp"
#include "measure/rounds.hpp"
#include "passes/latency/latency.hpp"
#include "passes/latency/stopping_rule.hpp"

namespace infermeter::latency_pass {
namespace {

using namespace std::chrono_literals;

// A turn is short enough that the machine rarely changes between two models' blocks.
constexpr Duration turn_length = 8ms;
// A brief measurement warms up as for a launch of this length, or half of it by turns, where
// both sides lack the same.
constexpr Duration brief_launch = 250ms;
// The fewest launches may stretch a budget this far, or threefold if that is more.
constexpr Duration longest_stretch = 12s;

class Launches {
 public:
  Launches(const PassContext& context, SpareWorkers& spares, Measurements all)
      : job_(context.job),
        testbed_(context.testbed),
        spares_(spares),
        budget_(job_.method.budget * std::ssize(all)),
        rule_(job_) {
    models_.reserve(all.size());
    for (const Measurement& one : all) {
      models_.emplace_back(one.subject, job_.method, one.setup.threads, interleaved(),
                           testbed_.clock);
      if (rule_.is_brief()) models_.back().fit_warm_up_to(brief_launch / (interleaved() ? 2 : 1));
      if (one.visit.error) models_.back().fail(*one.visit.error);
    }
  }

  void run(const ProgressListener& on_progress) {
    start_ = testbed_.clock.now();
    run_rounds(
        {.budget = budget_,
         .take = [&](int /*round*/) { run_round(); },
         .all_failed = [&] { return all_failed(); },
         .review = [&](stats::Progress& progress) { review(progress); },
         .has_open_gate =
             [&](bool is_past_budget) { return rule_.has_open_gate(models_, is_past_budget); }},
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

  void launch(TimedModel& model, std::vector<SpareWorkers::Spare>& spares) {
    if (spares.empty()) return model.launch(testbed_.launcher, shared_core_);
    auto& [worker, error] = spares[&model - models_.data()];
    if (error && !model.failed()) model.fail(*error);
    model.take_over(std::move(worker), shared_core_);
  }

  Duration launch_all() {
    shared_core_.reset();
    std::vector<SpareWorkers::Spare> spares =
        spares_.take(transformed(models_, std::not_fn(&TimedModel::failed)));
    // That wait serves several launches, so it is no measure of the next one.
    const Duration before = elapsed();
    for_each_in_turn(models_, rounds_, [&](TimedModel& model) {
      launch(model, spares);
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
        elapsed() + stats::sampling_time(rule_.planned_time() / models, overhead / models) * models;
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
      model.time_block(std::max(end - elapsed(), owed));
    }
  }

  // Where samples differ in cost, a ratio holds only if both sides have had the same ones.
  std::optional<int> calls_in_step() const {
    if (std::ranges::none_of(job_.subjects, &Subject::costs_vary)) return std::nullopt;
    const Duration slowest = std::ranges::max(transformed(models_, &TimedModel::typical_call));
    return static_cast<int>(std::clamp<std::int64_t>(turn_length / std::max(slowest, 1ns), 1, 100));
  }

  void sample_in_turns(Duration end) {
    // A core that idles between turns comes back with cold caches, above all in a virtual machine.
    const StayOnCore busy(shared_core_);
    const auto owes_samples = [](const TimedModel& model) { return model.samples_owed() > 0; };
    do {
      for (const int turn : {rounds_, rounds_ + 1}) {
        const std::optional<int> calls = calls_in_step();
        for_each_in_turn(models_, turn, [&](TimedModel& model) {
          calls ? model.time_block({}, *calls) : model.time_block(turn_length);
        });
      }
    } while (!all_failed() && (elapsed() < end || std::ranges::any_of(models_, owes_samples)));
  }

  bool all_failed() const { return std::ranges::all_of(models_, &TimedModel::failed); }

  void review(stats::Progress& progress) {
    progress.elapsed = spent();
    progress.next_round = spent() / rounds_;
    progress.enough_samples = std::ranges::all_of(models_, [&](const TimedModel& model) {
      return model.failed() || model.timings().samples >= job_.method.min_samples;
    });
    // Blocks of one launch agree too easily, so they use the whole budget.
    progress.is_answered = relaunching_ && rule_.is_answered(models_, progress);
  }

  const Job& job_;
  const Testbed& testbed_;
  SpareWorkers& spares_;
  Duration budget_;
  StoppingRule rule_;
  std::vector<TimedModel> models_;
  std::optional<int> shared_core_;
  Duration start_{};
  Duration not_charged_{};
  int rounds_ = 0;
  bool relaunching_ = true;
};

}  // namespace

void time_launches(const PassContext& context, SpareWorkers& spares, Measurements all) {
  Launches launches(context, spares, all);
  launches.run(context.on_progress);
  for (std::size_t i = 0; i < all.size(); ++i) {
    observe(all[i], launches.timings(i),
            {.is_interleaved = all.size() > 1,
             .baseline = i > 0 ? std::optional(all[i].subject.baseline) : std::nullopt});
  }
}

}  // namespace infermeter::latency_pass
