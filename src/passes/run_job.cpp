#include "passes/run_job.hpp"

#include <algorithm>
#include <future>
#include <utility>

#include "base/text.hpp"
#include "passes/spec.hpp"

namespace infermeter {
namespace {

class JobRunner {
 public:
  JobRunner(const Job& job, const Testbed& testbed, WorkerPool& pool, const JobListener& listener)
      : job_(job),
        testbed_(testbed),
        listener_(listener),
        context_{job, testbed, pool, listener.on_progress, [this] { await_listener(); }} {
    for (const PassSpec* spec : passes_asked_by(job.method))
      passes_.emplace_back(spec, spec->start(context_));
  }

  void run_interleaved() {
    std::vector<Measurement> all;
    all.reserve(job_.subjects.size());
    for (const Subject& subject : job_.subjects) all.push_back(measurement_of(subject));
    for (Measurement& one : all) one.begin(testbed_);
    for (const auto& [spec, pass] : passes_) pass->run(all);
    std::vector<Evidence> found(all.size());
    std::ranges::transform(all, found.begin(), [&](Measurement& one) { return finish(one); });
    for (std::size_t i = 0; i < found.size(); ++i) listener_.on_evidence(i, std::move(found[i]));
  }

  void visit_each() {
    for (std::size_t i = 0; i < job_.subjects.size(); ++i) make_visits(i, job_.visits.value());
    await_listener();
  }

 private:
  Measurement measurement_of(const Subject& subject) const {
    return {subject, setup_of(subject, job_.method, testbed_.platform), {.error = subject.error}};
  }

  Evidence finish(Measurement& one) const {
    one.visit.elapsed_s = to_seconds(testbed_.clock.now() - one.start);
    Evidence evidence{std::move(one.setup), job_.visits.has_value()};
    evidence.visits.push_back(std::move(one.visit));
    return evidence;
  }

  void make_visits(std::size_t position, const VisitPlan& plan) {
    Subject subject = job_.subjects[position];
    Duration spent{};
    for (int made = 1;; ++made) {
      Measurement one = measurement_of(subject);
      for (const auto& [spec, pass] : passes_) {
        if (has(subject.done_passes, spec->name) || !spec->is_for(subject.point)) continue;
        pass->visit(one);
        if (spec->runs_once && !one.has_failed(spec->name))
          subject.done_passes.push_back(spec->name);
      }
      const bool has_failed = one.visit.error.has_value();
      spent += testbed_.clock.now() - one.start;
      handing_in_ =
          std::async(std::launch::async, std::cref(listener_.on_evidence), position, finish(one));
      const bool is_affordable = spent / made * (made + 1) <= job_.method.budget * 3 / 2;
      if (has_failed || made >= plan.most_visits || (made >= plan.fewest_visits && !is_affordable))
        return;
    }
  }

  void await_listener() {
    if (handing_in_.valid()) handing_in_.get();
  }

  const Job& job_;
  const Testbed& testbed_;
  const JobListener& listener_;
  PassContext context_;
  std::vector<std::pair<const PassSpec*, std::unique_ptr<Pass>>> passes_;
  std::future<void> handing_in_;
};

}  // namespace

void run_job(const Job& job, const Testbed& testbed, WorkerPool& pool,
             const JobListener& listener) {
  const bool keeps_workers = job.visits && job.visits->keeps_workers;
  if (!keeps_workers) pool.clear();
  WorkerPool own;
  if (job.visits) return JobRunner(job, testbed, keeps_workers ? pool : own, listener).visit_each();
  try {
    JobRunner(job, testbed, own, listener).run_interleaved();
  } catch (const SensorFailure& failure) {
    for (std::size_t i = 0; i < job.subjects.size(); ++i)
      listener.on_evidence(
          i, failed_visit(job.subjects[i], job.method, testbed.platform, failure.what()));
  }
}

}  // namespace infermeter
