#include "passes/latency/launches.hpp"

#include <algorithm>

#include "base/system/cores.hpp"
#include "base/timestamps.hpp"
#include "measure/open_gates.hpp"
#include "measure/timed_model.hpp"
#include "passes/conditions/conditions.hpp"
#include "passes/energy/windows.hpp"
#include "passes/isolation/pieces.hpp"
#include "passes/layer_passes.hpp"
#include "passes/pace/pace.hpp"
#include "passes/preflight/preflight.hpp"
#include "passes/summary.hpp"
#include "passes/sustain/slices.hpp"
#include "stats/interval.hpp"
#include "stats/stopping.hpp"
#include "stats/trend.hpp"

namespace infermeter {
namespace {

using namespace std::chrono_literals;

// Short enough that the machine rarely changes between one side's block and the other's.
constexpr Duration turn_length = 8ms;
constexpr Duration longest_block = 500ms;
// The fewest launches may stretch a budget this far, or threefold if that is more.
constexpr Duration longest_stretch = 12s;

class Measurement {
 public:
  Measurement(const Job& job, const Testbed& testbed)
      : job_(job), testbed_(testbed), budget_(job.method.budget * std::ssize(job.subjects)) {
    sides_.reserve(job.subjects.size());
    for (Observations& checked : preflight(job, testbed)) {
      sides_.emplace_back(job.subjects[sides_.size()], job.method, std::move(checked),
                          interleaved(), testbed.clock);
    }
  }

  void run(const ProgressListener& on_progress) {
    start_ = testbed_.clock.now();
    do {
      run_round();
      on_progress({rounds_, to_ms(spent()) / to_ms(budget_)});
    } while (!is_finished());
    if (!relaunching_) retire_all();
  }

  const Observations& observations(std::size_t side) const { return sides_[side].observations(); }

 private:
  bool interleaved() const { return job_.subjects.size() > 1; }
  const TimedModel* baseline_of(const TimedModel& side) const {
    const auto position = &side - sides_.data();
    return position == 0 ? nullptr : &sides_[job_.subjects[position].baseline];
  }
  Duration elapsed() const { return testbed_.clock.now() - start_; }
  Duration spent() const { return elapsed() - not_charged_; }

  // Forwards and backwards by turns, so that a steady drift favours no side.
  template <typename Step>
  void for_each_side(int turn, Step step) {
    if (turn % 2 == 0) {
      std::for_each(sides_.begin(), sides_.end(), step);
    } else {
      std::for_each(sides_.rbegin(), sides_.rend(), step);
    }
  }

  // Cores differ, by design or because of their neighbours, so single-threaded sides share one.
  bool sides_share_a_core() const {
    return interleaved() && std::ranges::all_of(job_.subjects, [](const Subject& subject) {
             return subject.point.threads == 1 && subject.point.device == "cpu";
           });
  }

  Duration launch_all() {
    const Duration before = elapsed();
    shared_core_.reset();
    for_each_side(rounds_, [&](TimedModel& side) {
      side.launch(testbed_.launcher, shared_core_);
      // The scheduler knows which core is free, so the first side's is taken.
      if (!shared_core_ && sides_share_a_core()) shared_core_ = side.stay_on_core();
    });
    const Duration overhead = elapsed() - before;
    const int still_needed = stats::fewest_rounds - rounds_ - 1;
    const Duration limit = std::max(3 * budget_, longest_stretch * std::ssize(sides_));
    // A gate takes the time for launches, since blocks would give it false verdicts.
    if (still_needed <= 0 || job_.method.is_gated || spent() + overhead * still_needed <= limit)
      return overhead;
    // Too dear. These workers stay, and blocks spread over a whole budget stand in for launches.
    relaunching_ = false;
    not_charged_ = elapsed();
    return {};
  }

  void retire_all() {
    for (TimedModel& side : sides_) not_charged_ += side.retire();
  }

  void run_round() {
    const Duration overhead = relaunching_ ? launch_all() : Duration{};
    const auto sides = std::ssize(sides_);
    const Duration end =
        elapsed() + stats::sampling_time(budget_ / sides, overhead / sides) * sides;
    for (TimedModel& side : sides_) side.begin_round(elapsed());
    interleaved() ? sample_in_turns(end) : sample_alone(sides_.front(), end);
    for (TimedModel& side : sides_) side.end_round(baseline_of(side));
    if (relaunching_) retire_all();
    ++rounds_;
  }

  void sample_alone(TimedModel& side, Duration end) {
    while (!side.failed() && (side.samples_owed() > 0 || elapsed() + side.typical_call() < end)) {
      const Duration owed = side.typical_call() * (side.samples_owed() - 1);
      side.time_block(std::clamp(std::max(end - elapsed(), owed), 0ns, longest_block));
    }
  }

  void sample_in_turns(Duration end) {
    // A core that idles between turns comes back with cold caches, above all in a virtual machine.
    const StayOnCore busy(shared_core_);
    const auto owes_samples = [](const TimedModel& side) { return side.samples_owed() > 0; };
    do {
      for (const int turn : {rounds_, rounds_ + 1}) {
        for_each_side(turn, [](TimedModel& side) { side.time_block(turn_length); });
      }
    } while (!all_failed() && (elapsed() < end || std::ranges::any_of(sides_, owes_samples)));
  }

  bool all_failed() const { return std::ranges::all_of(sides_, &TimedModel::failed); }

  // A comparison is after its ratios. Without a baseline only the latencies are left.
  bool within_tolerance(const TimedModel& side) const {
    const TimedModel* baseline = baseline_of(side);
    if (side.failed() || (interleaved() && baseline == nullptr)) return true;
    const bool comparing = baseline != nullptr && !baseline->failed();
    const Observations& seen = side.observations();
    // A narrow interval is no reason to stop while the level is still moving.
    if (!comparing && stats::detect_drift(seen.levels_ms())) return false;
    const stats::Interval interval =
        comparing ? stats::ratio_interval(seen.ratios) : stats::median_interval(seen.levels_ms());
    return stats::has_converged(rounds_, interval.relative_half_width(), job_.method.tolerance);
  }

  bool is_finished() const {
    if (all_failed()) return true;
    const auto every_side = [&](auto holds) { return std::ranges::all_of(sides_, holds); };
    // Blocks of one launch agree too easily, so they use the whole budget.
    const bool may_converge = relaunching_ && rounds_ >= stats::fewest_rounds_to_converge;
    stats::Progress evidence{
        .rounds = rounds_,
        .within_tolerance = may_converge && every_side([&](const TimedModel& side) {
                              return within_tolerance(side);
                            }),
        .enough_samples = every_side([&](const TimedModel& side) {
          return side.failed() || side.observations().samples >= job_.method.min_samples;
        }),
        .elapsed = spent(),
        .next_round = spent() / rounds_};
    if (!stats::should_stop(evidence, budget_)) return false;
    evidence.within_tolerance = false;
    if (stats::should_stop(evidence, budget_ * most_budgets_for_gates)) return true;
    const std::vector<Limit> limits = stats::should_stop(evidence, budget_)
                                          ? limits_to_stretch_for(job_.method, Regime::tight)
                                          : job_.method.limits;
    return limits.empty() || every_side([&](const TimedModel& side) {
             return side.failed() || !has_open_gate(so_far(side), limits, Regime::tight);
           });
  }

  Record so_far(const TimedModel& side) const {
    const Observations& seen = side.observations();
    Record record{.batch = job_.subjects[&side - sides_.data()].batch, .rounds = seen.rounds};
    add_latency(record, seen.levels_ms(), rounds_);
    if (std::ssize(seen.ratios) == rounds_)
      record.versus_baseline = comparison_of(seen.ratios, rounds_, job_.method.tolerance);
    return record;
  }

  const Job& job_;
  const Testbed& testbed_;
  Duration budget_;
  std::vector<TimedModel> sides_;
  std::optional<int> shared_core_;
  Duration start_{};
  Duration not_charged_{};
  int rounds_ = 0;
  bool relaunching_ = true;
};

std::vector<Observations> measure_latency(const Job& job, const Testbed& testbed,
                                          const ProgressListener& on_progress) {
  Measurement measurement(job, testbed);
  measurement.run(on_progress);
  std::vector<Observations> all;
  all.reserve(job.subjects.size());
  for (std::size_t side = 0; side < job.subjects.size(); ++side)
    all.push_back(measurement.observations(side));
  return all;
}

Role role_of(std::size_t side, const Job& job) {
  if (job.subjects.size() == 1) return Role::alone;
  return side == 0 ? Role::baseline : Role::rival;
}

// Latency is first, on a machine that no other pass has warmed.
std::vector<Record> run_passes(const Job& job, const Testbed& testbed,
                               const ProgressListener& on_progress) {
  const Method& method = job.method;
  if (method.energy) require_sensor(job, testbed);
  require_usbmon(job);
  const std::string started_at = utc_now();
  const Duration start = testbed.clock.now();
  const MachineState before = testbed.read_state();
  std::vector<Observations> all = measure_latency(job, testbed, on_progress);
  if (method.pace) measure_pacing(job, testbed, all, on_progress);
  if (method.energy) measure_energy(job, testbed, all, on_progress);
  // Throttling in a sustained run is its finding, and no doubt about the other figures.
  const Conditions conditions{before, testbed.read_state(), testbed.pinned_mhz};
  for (std::size_t side = 0; method.sustain && side < all.size(); ++side)
    measure_sustained(job, side, testbed, before, testbed.clock.now() - start, all[side],
                      on_progress);
  const MachineState after = method.sustain ? testbed.read_state() : conditions.after;
  const double elapsed_s = to_seconds(testbed.clock.now() - start);

  std::vector<Record> records;
  for (std::size_t side = 0; side < all.size(); ++side) {
    Record& record = records.emplace_back(
        summarise(job.subjects[side], method, testbed.platform, all[side], role_of(side, job)));
    add_conditions(record, conditions);
    if (record.conditions) record.conditions->after = after;
    record.started_at = started_at;
    record.elapsed_s = elapsed_s;
    add_layer_passes(record, job.subjects[side], testbed, on_progress);
  }
  if (method.isolated) time_pieces(records, job, testbed, on_progress);
  return records;
}

}  // namespace

std::vector<Record> measure(const Job& job, const Testbed& testbed,
                            const ProgressListener& on_progress) try {
  return run_passes(
      job, testbed, on_progress ? on_progress : [](const Progress& /*unheard*/) {});
} catch (const SensorFailure& failure) {
  return failed_records(job, testbed.platform, failure);
}

}  // namespace infermeter
