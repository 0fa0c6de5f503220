#include <algorithm>
#include <cmath>

#include "base/system/cores.hpp"
#include "measure/worker_pool.hpp"
#include "passes/latency/latency.hpp"
#include "stats/descriptive.hpp"

namespace infermeter::latency_pass {
namespace {

using namespace std::chrono_literals;

constexpr int rounds_per_visit = 3;
constexpr int fewest_rounds_per_visit = 2;
constexpr Duration longest_turn = 8ms;
constexpr Duration reference_turn = 1ms;
// A worker is not used again after a model this large, whose memory it might keep.
constexpr std::int64_t most_kept_bytes = 250'000'000;

// A turn in which the reference network waited longer than this share for its core says nothing of
// the machine's speed. Its few calls take the whole wait, while a short model's median takes none.
constexpr double longest_clean_wait = 0.02;

using ReferenceTimes = std::vector<std::optional<double>>;

class Visitor {
 public:
  explicit Visitor(const PassContext& context)
      : context_(context),
        plan_(context.job.visits.value()),
        reference_(context.pool.reference()) {}

  // Returns false, and leaves the measurement as it was, if the model failed in a used worker.
  bool visit_in(OpenWorker used, Measurement& one) {
    const Subject& subject = one.subject;
    const Testbed& testbed = context_.testbed;
    const bool fresh = !used.process;
    // The store may work while a used worker loads, since that time is not reported.
    if (fresh) context_.await_quiet();
    one.begin(testbed);
    TimedModel model(subject, context_.job.method, one.setup.threads, true, testbed.clock);
    if (one.visit.error) model.fail(*one.visit.error);
    model.fit_warm_up_to(plan_.visit_length);
    const bool shares_core = subject.point.threads == 1 && subject.point.device == "cpu";
    const std::optional<int> core = shares_core ? context_.pool.core() : std::nullopt;
    if (fresh) model.launch(testbed.launcher, core);
    // A core that idles between turns comes back with cold caches, above all in a virtual machine.
    const StayOnCore busy(core);
    if (!fresh) model.take_over(std::move(used));
    context_.await_quiet();
    const ReferenceTimes reference_ms =
        sample(model, std::max(one.start + plan_.visit_length - now(), plan_.visit_length / 3));
    model.take_stock();
    if (model.failed() && !fresh) return false;

    Timings timings = model.timings();
    for (std::size_t i = 0; i < reference_ms.size() && !model.failed(); ++i)
      timings.rounds[i].reference_ms = reference_ms[i];
    if (!model.failed()) {
      one.worker = model.hand_over();
      one.may_keep_worker = plan_.reuse_workers && !subject.holds_device &&
                            timings.launches[0].peak_bytes < most_kept_bytes;
    }
    Observation seen{.fresh_worker = fresh};
    if (!has_reference()) seen.why_uncorrected = why_uncorrected();
    observe(one, std::move(timings), std::move(seen));
    return true;
  }

 private:
  Duration now() const { return context_.testbed.clock.now(); }

  // Returns, for each round, the reference network's time that goes with its median. There are none
  // if either model failed.
  ReferenceTimes sample(TimedModel& model, Duration length) {
    const Duration start = now();
    const Duration turn = std::min(length / (3 * rounds_per_visit), longest_turn);
    ReferenceTimes reference_ms;
    std::optional<double> before = model.failed() ? std::nullopt : time_reference();
    for (int round = 1; round <= rounds_per_visit && !model.failed(); ++round) {
      const bool overdue = now() + length / (2 * rounds_per_visit) > start + length &&
                           model.timings().samples >= plan_.samples_per_visit;
      if (overdue && round > fewest_rounds_per_visit) break;
      const Duration end = start + length * round / rounds_per_visit;
      const std::int64_t owed =
          (plan_.samples_per_visit * round + rounds_per_visit - 1) / rounds_per_visit;
      model.begin_round(now() - start);
      std::vector<double> ratios;
      Duration turn_start{};
      do {
        turn_start = now();
        model.time_block(turn);
        const std::optional<double> after = time_reference();
        if (const std::optional<double> either = before ? before : after) {
          ratios.push_back(to_ms(model.typical_call()) /
                           std::sqrt(*either * after.value_or(*either)));
        }
        before = after;
      } while (!model.failed() &&
               (now() + (now() - turn_start) / 2 < end || model.timings().samples < owed));
      model.end_round(nullptr);
      if (model.failed() || !has_reference()) continue;
      const double median_ms = model.timings().rounds.back().median_ms;
      reference_ms.push_back(ratios.empty() ? std::nullopt
                                            : std::optional(median_ms / stats::median(ratios)));
    }
    if (model.failed() || !has_reference()) reference_ms.clear();
    return reference_ms;
  }

  bool has_reference() const { return reference_ != nullptr && !reference_->failed(); }

  std::optional<double> time_reference() {
    if (!has_reference()) return std::nullopt;
    const Timings& seen = reference_->timings();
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
               ? "the reference network failed: " + reference_->timings().error.value()
               : "this runtime cannot run the reference network on this device";
  }

  const PassContext& context_;
  const VisitPlan& plan_;
  TimedModel* reference_;
};

}  // namespace

// An earlier model may be to blame for a failure in a used worker, so a fresh one tries again.
void time_visit(const PassContext& context, Measurement& one) {
  const bool may_reuse = !one.visit.error && context.job.visits.value().reuse_workers;
  Visitor visitor(context);
  if (!visitor.visit_in(may_reuse ? context.pool.take(one.subject.point) : OpenWorker{}, one))
    visitor.visit_in({}, one);
}

}  // namespace infermeter::latency_pass
