#include <algorithm>
#include <cmath>

#include "measure/worker_pool.hpp"
#include "passes/latency/latency.hpp"

namespace infermeter::latency_pass {
namespace {

using namespace std::chrono_literals;

constexpr Duration time_on_another_core = 3ms;
constexpr Duration longest_call_to_move = 10ms;
constexpr int rounds_per_visit = 3;
constexpr int fewest_rounds_per_visit = 2;
// A worker is not used again after a model this large, whose memory it might keep.
constexpr std::int64_t most_kept_bytes = 250'000'000;

// With a reference, each round lies between two of its turns, which are not part of the length.
std::vector<std::optional<double>> sample(TimedModel& model, ReferenceNetwork* reference,
                                          Duration length, std::int64_t samples, Clock& clock) {
  std::vector<std::optional<double>> references_ms;
  Duration start = clock.now();
  const auto time_reference = [&] {
    if (reference == nullptr || model.failed()) return;
    const Duration before = clock.now();
    references_ms.push_back(reference->time_ms(model.last_core()));
    start += clock.now() - before;
  };
  time_reference();
  for (int round = 1; round <= rounds_per_visit && !model.failed(); ++round) {
    // Only a model whose one call outlasts the visit is spared its last round.
    const bool is_overdue = clock.now() + length / (2 * rounds_per_visit) > start + length &&
                            model.timings().samples >= samples && model.typical_call() > length;
    if (is_overdue && round > fewest_rounds_per_visit) break;
    const Duration end = start + length * round / rounds_per_visit;
    const std::int64_t owed = (samples * round + rounds_per_visit - 1) / rounds_per_visit;
    model.begin_round(clock.now() - start);
    do {
      const Duration for_owed = model.typical_call() * (owed - model.timings().samples - 1);
      model.time_block(std::max(end - clock.now() - model.typical_call() / 2, for_owed));
    } while (!model.failed() &&
             (clock.now() + model.typical_call() < end || model.timings().samples < owed));
    model.end_round(nullptr);
    time_reference();
  }
  return references_ms;
}

void add_references(std::vector<Round>& rounds,
                    const std::vector<std::optional<double>>& times_ms) {
  for (std::size_t i = 0; i < rounds.size() && i + 1 < times_ms.size(); ++i) {
    if (times_ms[i] && times_ms[i + 1])
      rounds[i].reference_ms = std::sqrt(times_ms[i].value() * times_ms[i + 1].value());
  }
}

// Returns false, and leaves the measurement as it was, if the model failed in a used worker.
bool visit_in(OpenWorker used, const PassContext& context, ReferenceNetwork* reference,
              Measurement& one) {
  const VisitPlan& plan = context.job.visits.value();
  const Testbed& testbed = context.testbed;
  const bool fresh = !used.process;
  if (one.setup.threads > 1) reference = nullptr;
  // The store may work while a used worker loads, since that time is not reported.
  if (fresh) context.await_quiet();
  one.begin(testbed);
  TimedModel model(one.subject, context.job.method, one.setup.threads, reference != nullptr,
                   testbed.clock);
  if (one.visit.error) model.fail(*one.visit.error);
  model.fit_warm_up_to(plan.visit_length);
  fresh ? model.launch(testbed.launcher) : model.take_over(std::move(used));
  context.await_quiet();
  const auto references_ms =
      sample(model, reference,
             std::max(one.start + plan.visit_length - testbed.clock.now(), plan.visit_length / 3),
             plan.samples_per_visit, testbed.clock);
  // A neighbour on a core's other thread stays for longer than a short visit, but seldom on all
  // cores.
  if (reference == nullptr && one.setup.threads == 1 && model.typical_call() < longest_call_to_move)
    model.try_another_core(testbed.platform.affinity, time_on_another_core);
  model.take_stock();
  if (model.failed() && !fresh) return false;

  if (!model.failed()) {
    one.worker = model.hand_over();
    one.worker.process->suspend();
    one.may_keep_worker = plan.reuse_workers && !one.subject.holds_device &&
                          one.subject.stages.empty() &&
                          model.timings().launches[0].peak_bytes < most_kept_bytes;
  }
  Timings timings = model.timings();
  add_references(timings.rounds, references_ms);
  observe(one, std::move(timings), {.fresh_worker = fresh});
  return true;
}

}  // namespace

// An earlier model may be to blame for a failure in a used worker, so a fresh one tries again.
void time_visit(const PassContext& context, ReferenceNetwork* reference, Measurement& one) {
  const bool may_reuse = !one.visit.error && context.job.visits.value().reuse_workers;
  if (!visit_in(may_reuse ? context.pool.take(one.subject.point) : OpenWorker{}, context, reference,
                one))
    visit_in({}, context, reference, one);
}

}  // namespace infermeter::latency_pass
