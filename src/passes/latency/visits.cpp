#include <algorithm>
#include <cmath>
#include <deque>

#include "base/system/cores.hpp"
#include "measure/worker_pool.hpp"
#include "passes/latency/latency.hpp"

namespace infermeter::latency_pass {
namespace {

using namespace std::chrono_literals;

constexpr Duration time_on_another_core = 3ms;
constexpr Duration longest_call_to_move = 10ms;
constexpr Duration reference_turn = 2ms;
constexpr int rounds_per_visit = 3;
// A neighbour's load lasts longer than one model's visit, so a group spreads each model's rounds
// over the time of all. A model whose call is longer than this has its rounds by itself.
constexpr int rounds_in_group = 8;
constexpr Duration turn_in_group = 500us;
constexpr Duration longest_call_in_group = 8ms;
constexpr int fewest_rounds_per_visit = 2;
// A worker is not used again after a model this large, whose memory it might keep.
constexpr std::int64_t most_kept_bytes = 250'000'000;

std::optional<double> between(std::optional<double> before_ms, std::optional<double> after_ms) {
  return before_ms && after_ms ? std::optional(std::sqrt(*before_ms * *after_ms)) : std::nullopt;
}

// With a reference, each round lies between two of its turns, which are not part of the length.
// Returns the reference's time for each round.
std::vector<std::optional<double>> sample(TimedModel& model, ReferenceNetwork* reference,
                                          Duration length, std::int64_t samples, Clock& clock) {
  std::vector<std::optional<double>> references_ms;
  std::optional<double> last_ms;
  Duration start = clock.now();
  const auto time_reference = [&] {
    if (reference == nullptr || model.failed()) return;
    const Duration before = clock.now();
    const std::optional<double> ms = reference->time_ms(model.last_core(), reference_turn);
    if (!model.timings().rounds.empty()) references_ms.push_back(between(last_ms, ms));
    last_ms = ms;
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

void end_visit(TimedModel& model, const std::vector<std::optional<double>>& references_ms,
               const VisitPlan& plan, bool fresh, Measurement& one) {
  if (!model.failed()) {
    one.worker = model.hand_over();
    one.worker.process->suspend();
    one.may_keep_worker = plan.reuse_workers && !one.subject.holds_device &&
                          one.subject.stages.empty() &&
                          model.timings().launches[0].peak_bytes < most_kept_bytes;
  }
  Timings timings = model.timings();
  for (std::size_t i = 0; i < timings.rounds.size() && i < references_ms.size(); ++i)
    timings.rounds[i].reference_ms = references_ms[i];
  observe(one, std::move(timings), {.fresh_worker = fresh});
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
  end_visit(model, references_ms, plan, fresh, one);
  return true;
}

// One subject of a group.
struct Member {
  Measurement& one;
  OpenWorker used;
  bool is_fresh = !used.process;
  TimedModel model;
  std::vector<std::optional<double>> references_ms;  // Each round has one.
};

// Only a fresh worker's load is reported, so the others load all at once.
void load_group(std::deque<Member>& members, const PassContext& context) {
  const Testbed& testbed = context.testbed;
  for (Member& member : members) {
    member.one.begin(testbed);
    if (member.one.visit.error) member.model.fail(*member.one.visit.error);
    member.model.fit_warm_up_to(context.job.visits.value().visit_length);
    if (!member.is_fresh) continue;
    context.await_quiet();
    member.model.launch(testbed.launcher);
  }
  for_each_index(members.size(), testbed.platform.affinity.size() > 1, [&](std::size_t i) {
    if (!members[i].is_fresh) members[i].model.take_over(std::move(members[i].used));
  });
  context.await_quiet();
}

void sample_in_group(const std::vector<Member*>& members, ReferenceNetwork& reference,
                     const Testbed& testbed) {
  const std::optional<int> core = reference.find_free_core(testbed.platform.affinity);
  for (Member* member : members) {
    if (core) member->model.move_to(*core);
  }
  const StayOnCore busy(core);
  const Duration start = testbed.clock.now();
  std::optional<double> before = reference.time_ms(core, turn_in_group);
  for (int round = 0; round < rounds_in_group; ++round) {
    for (Member* member : members) {
      member->model.begin_round(testbed.clock.now() - start);
      member->model.time_block(turn_in_group);
      member->model.end_round(nullptr);
      const std::optional<double> after = reference.time_ms(std::nullopt, turn_in_group);
      member->references_ms.push_back(between(before, after));
      before = after;
    }
  }
  for (Member* member : members) member->model.move_within(testbed.platform.affinity);
}

}  // namespace

// An earlier model may be to blame for a failure in a used worker, so a fresh one tries again.
void time_visit(const PassContext& context, ReferenceNetwork* reference, Measurement& one) {
  const bool may_reuse = !one.visit.error && context.job.visits.value().reuse_workers;
  if (!visit_in(may_reuse ? context.pool.take(one.subject.point) : OpenWorker{}, context, reference,
                one))
    visit_in({}, context, reference, one);
}

void time_group(const PassContext& context, ReferenceNetwork& reference,
                std::span<Measurement* const> group) {
  const VisitPlan& plan = context.job.visits.value();
  const Testbed& testbed = context.testbed;
  std::deque<Member> members;
  for (Measurement* one : group) {
    members.push_back({.one = *one,
                       .used = !one->visit.error && plan.reuse_workers
                                   ? context.pool.take(one->subject.point)
                                   : OpenWorker{},
                       .model = {one->subject, context.job.method, 1, true, testbed.clock}});
  }
  load_group(members, context);
  std::vector<Member*> quick;
  for (Member& member : members) {
    if (member.model.failed()) continue;
    if (member.model.typical_call() <= longest_call_in_group &&
        plan.samples_per_visit <= rounds_in_group)
      quick.push_back(&member);
    else
      member.references_ms = sample(member.model, &reference, plan.visit_length / 3,
                                    plan.samples_per_visit, testbed.clock);
  }
  if (!quick.empty()) sample_in_group(quick, reference, testbed);
  for (Member& member : members) {
    member.model.take_stock();
    if (member.model.failed() && !member.is_fresh)
      visit_in({}, context, &reference, member.one);
    else
      end_visit(member.model, member.references_ms, plan, member.is_fresh, member.one);
  }
}

}  // namespace infermeter::latency_pass
