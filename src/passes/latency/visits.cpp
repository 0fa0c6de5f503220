#include "passes/latency/visits.hpp"

#include <algorithm>
#include <cmath>
#include <future>
#include <map>

#include "base/system/cores.hpp"
#include "base/text.hpp"
#include "base/timestamps.hpp"
#include "measure/timed_model.hpp"
#include "passes/conditions/conditions.hpp"
#include "passes/energy/windows.hpp"
#include "passes/layer_passes.hpp"
#include "passes/pace/pace.hpp"
#include "passes/preflight/preflight.hpp"
#include "passes/summary.hpp"
#include "stats/descriptive.hpp"

namespace infermeter {
namespace {

using namespace std::chrono_literals;

constexpr int rounds_per_visit = 3;
constexpr int fewest_rounds_per_visit = 2;
constexpr Duration longest_turn = 8ms;
constexpr Duration reference_turn = 1ms;
// A worker is not used again after a model this large, whose memory it might keep.
constexpr std::int64_t most_kept_bytes = 250'000'000;

// A turn in which the reference waited longer than this share for its core says nothing of the
// machine's speed. Its few calls take the whole wait, while a short model's median takes none.
constexpr double longest_clean_wait = 0.02;

using ReferenceTimes = std::vector<std::optional<double>>;

class Visitor {
 public:
  Visitor(const Job& job, const Testbed& testbed, WorkerPool& kept)
      : job_(job), tour_(job.visits.value()), testbed_(testbed), kept_(kept) {
    if (job.method.energy) energy_.emplace(job, testbed);
    require_usbmon(job);
    kept.prepare_for(job, testbed);
    reference_ = kept.reference();
    core_ = kept.core();
  }

  void run(const VisitListener& on_visit) {
    for (std::size_t i = 0; i < job_.subjects.size(); ++i) make_visits(i, on_visit);
    await_listener();
  }

 private:
  Duration now() const { return testbed_.clock.now(); }

  void make_visits(std::size_t position, const VisitListener& on_visit) {
    Subject subject = job_.subjects[position];
    Duration spent{};
    for (int made = 1;; ++made) {
      Record record = visit(subject);
      add_layer_passes(record, subject, testbed_, [](const Progress& /*unheard*/) {});
      const bool has_failed = record.status != Status::ok;
      // Only the first visit has the output check, and the first that can has the layers.
      subject.reference.reset();
      subject.is_profiled = record.failed_passes.contains("layers");
      spent += from_seconds(record.elapsed_s);
      handing_in_ =
          std::async(std::launch::async, std::cref(on_visit), position, std::move(record));
      const bool is_affordable = spent / made * (made + 1) <= job_.method.budget * 3 / 2;
      if (has_failed || made >= tour_.most_visits ||
          (made >= tour_.fewest_visits && !is_affordable))
        return;
    }
  }

  // The listener may work while a used worker loads, which is not reported.
  void await_listener() {
    if (handing_in_.valid()) handing_in_.get();
  }

  Record visit(const Subject& subject) {
    if (subject.reference) await_listener();
    const Observations checked = preflight({{subject}, job_.method}, testbed_)[0];
    OpenWorker used;
    if (!checked.error && tour_.reuse_workers) used = kept_.take(subject.point);
    if (used.process) {
      Record record = visit_in(std::move(used), subject, checked);
      // Otherwise an earlier model may be to blame.
      if (record.status == Status::ok) return record;
    }
    return visit_in({}, subject, checked);
  }

  Record visit_in(OpenWorker used, const Subject& subject, const Observations& checked) {
    const bool fresh = !used.process;
    if (fresh) await_listener();
    const std::string started_at = utc_now();
    const Duration start = now();
    const MachineState before = testbed_.read_state();
    TimedModel side(subject, job_.method, checked, true, testbed_.clock);
    side.fit_warm_up_to(tour_.visit_length);
    const bool shares_core = subject.point.threads == 1 && subject.point.device == "cpu";
    if (fresh) side.launch(testbed_.launcher, shares_core ? core_ : std::nullopt);
    // A core that idles between turns comes back with cold caches, above all in a virtual machine.
    const StayOnCore busy(shares_core ? core_ : std::nullopt);
    if (!fresh) side.take_over(std::move(used));
    await_listener();
    const ReferenceTimes reference_ms =
        sample(side, std::max(start + tour_.visit_length - now(), tour_.visit_length / 3));
    side.take_stock();

    Observations seen = side.observations();
    for (std::size_t i = 0; i < reference_ms.size(); ++i) {
      seen.rounds[i].reference_ms = reference_ms[i];
    }
    OpenWorker worker = seen.error ? OpenWorker{} : side.hand_over();
    if (!seen.error && (job_.method.pace || energy_)) add_later_passes(seen, *worker.process);
    if (tour_.reuse_workers && !seen.error && seen.failed_passes.empty() && !subject.holds_device &&
        seen.launches[0].peak_bytes < most_kept_bytes) {
      kept_.keep(subject.point, std::move(worker));
    }
    Record record = summarise(subject, job_.method, testbed_.platform, seen, Role::visit);
    add_conditions(record, {before, testbed_.read_state(), testbed_.pinned_mhz});
    record.started_at = started_at;
    record.elapsed_s = to_seconds(now() - start);
    record.sweep.emplace();
    if (record.status != Status::ok) return record;
    record.sweep->visits = {{started_at, fresh, record.load_ms.value_or(0),
                             record.first_run_ms.value_or(0), record.memory_mb.value_or(Memory{}),
                             record.load_ms.has_value()}};
    if (reference_ms.empty()) record.missing["corrected_ms"] = why_uncorrected();
    return record;
  }

  void add_later_passes(Observations& seen, WorkerClient& worker) {
    Workload model(worker, testbed_.clock, job_.method.pace);
    if (job_.method.pace) {
      attempt_pass(seen, "pace",
                   [&] { seen.paced_launches.push_back(time_paced_launch(model, job_.method)); });
    }
    if (energy_) energy_->add_to(seen, model);
    worker.suspend();
  }

  // For each round, the reference's time that goes with its median. None if either side failed.
  ReferenceTimes sample(TimedModel& side, Duration length) {
    const Duration start = now();
    const Duration turn = std::min(length / (3 * rounds_per_visit), longest_turn);
    ReferenceTimes reference_ms;
    std::optional<double> before = side.failed() ? std::nullopt : time_reference();
    for (int round = 1; round <= rounds_per_visit && !side.failed(); ++round) {
      const bool overdue = now() + length / (2 * rounds_per_visit) > start + length &&
                           side.observations().samples >= tour_.samples_per_visit;
      if (overdue && round > fewest_rounds_per_visit) break;
      const Duration end = start + length * round / rounds_per_visit;
      const std::int64_t owed =
          (tour_.samples_per_visit * round + rounds_per_visit - 1) / rounds_per_visit;
      side.begin_round(now() - start);
      std::vector<double> ratios;
      Duration turn_start{};
      do {
        turn_start = now();
        side.time_block(turn);
        const std::optional<double> after = time_reference();
        if (const std::optional<double> either = before ? before : after) {
          ratios.push_back(to_ms(side.typical_call()) /
                           std::sqrt(*either * after.value_or(*either)));
        }
        before = after;
      } while (!side.failed() &&
               (now() + (now() - turn_start) / 2 < end || side.observations().samples < owed));
      side.end_round(nullptr);
      if (side.failed() || !has_reference()) continue;
      const double median_ms = side.observations().rounds.back().median_ms;
      reference_ms.push_back(ratios.empty() ? std::nullopt
                                            : std::optional(median_ms / stats::median(ratios)));
    }
    if (side.failed() || !has_reference()) reference_ms.clear();
    return reference_ms;
  }

  bool has_reference() const { return reference_ != nullptr && !reference_->failed(); }

  std::optional<double> time_reference() {
    if (!has_reference()) return std::nullopt;
    const Observations& seen = reference_->observations();
    const Duration waited = seen.time_preempted;
    const Duration ran = seen.wall_time;
    reference_->begin_round({});
    reference_->time_block(reference_turn);
    if (to_ms(seen.time_preempted - waited) > longest_clean_wait * to_ms(seen.wall_time - ran))
      return std::nullopt;
    return to_ms(reference_->typical_call());
  }

  std::string why_uncorrected() const {
    return reference_ != nullptr
               ? "the reference network failed: " + reference_->observations().error.value()
               : "this runtime cannot run the reference network on this device";
  }

  const Job& job_;
  const VisitPlan& tour_;
  const Testbed& testbed_;
  WorkerPool& kept_;
  TimedModel* reference_ = nullptr;
  std::optional<int> core_;
  std::optional<VisitEnergy> energy_;
  std::future<void> handing_in_;
};

}  // namespace

void make_visits_to(const Job& job, const Testbed& testbed, const VisitListener& on_visit) {
  WorkerPool kept;
  make_visits_with(kept, job, testbed, on_visit);
}

void make_visits_with(WorkerPool& kept, const Job& job, const Testbed& testbed,
                      const VisitListener& on_visit) {
  WorkerPool own;
  Visitor(job, testbed, job.visits.value().keeps_workers ? kept : own).run(on_visit);
}

}  // namespace infermeter
