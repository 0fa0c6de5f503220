#include "passes/run_job.hpp"

#include <algorithm>
#include <future>
#include <utility>

#include "base/text.hpp"
#include "passes/spec.hpp"

namespace infermeter {
namespace {

constexpr std::size_t most_in_group = 8;
constexpr std::int64_t most_bytes_in_group = 60'000'000;

class JobRunner {
 public:
  JobRunner(const Job& job, const Testbed& testbed, WorkerPool& pool, const JobListener& listener)
      : job_(job),
        testbed_(testbed),
        listener_(listener),
        context_{job, testbed, pool, listener.on_progress, [this] { await_listener(); }} {
    for (const PassSpec* spec : passes_asked_by(job.method)) {
      if (spec->start != nullptr &&
          job.scope != (spec->checks_outputs ? Job::Scope::timing : Job::Scope::checks))
        passes_.emplace_back(spec, spec->start(context_));
    }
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
    const VisitPlan& plan = job_.visits.value();
    for (std::size_t first = 0; first < job_.subjects.size();) {
      const std::size_t together = group_size_at(first);
      together > 1 ? visit_group(first, together) : make_visits(first, plan);
      first += together;
    }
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

  // The models of a group are all in memory at once.
  std::size_t group_size_at(std::size_t first) const {
    if (!job_.visits.value().reference || job_.visits->most_visits > 1) return 1;
    std::size_t count = 0;
    for (std::int64_t bytes = 0; count < most_in_group && first + count < job_.subjects.size();
         ++count) {
      const Subject& subject = job_.subjects[first + count];
      bytes += subject.model.size_bytes;
      if (subject.point.threads != 1 || !subject.stages.empty() || bytes > most_bytes_in_group)
        break;
    }
    return std::max<std::size_t>(count, 1);
  }

  void visit_all_passes(std::span<Measurement> all) const {
    for (const auto& [spec, pass] : passes_) {
      std::vector<Measurement*> group;
      for (Measurement& one : all) {
        if (!has(one.subject.done_passes, spec->name) && spec->is_for(one.subject.point))
          group.push_back(&one);
      }
      pass->visit_together(group);
    }
  }

  void visit_group(std::size_t first, std::size_t count) {
    const Duration start = testbed_.clock.now();
    std::vector<Measurement> all;
    all.reserve(count);
    for (std::size_t i = 0; i < count; ++i) all.push_back(measurement_of(job_.subjects[first + i]));
    visit_all_passes(all);
    std::vector<Evidence> found;
    for (Measurement& one : all)
      found.emplace_back(finish(one)).visits[0].elapsed_s =
          to_seconds(testbed_.clock.now() - start) / static_cast<double>(count);
    await_listener();
    handing_in_ = std::async(std::launch::async, [this, first, found = std::move(found)]() mutable {
      for (std::size_t i = 0; i < found.size(); ++i)
        listener_.on_evidence(first + i, std::move(found[i]));
    });
  }

  void make_visits(std::size_t position, const VisitPlan& plan) {
    Subject subject = job_.subjects[position];
    Duration spent{};
    for (int made = 1;; ++made) {
      Measurement one = measurement_of(subject);
      visit_all_passes({&one, 1});
      for (const auto& [spec, pass] : passes_) {
        if (spec->runs_once && !one.has_failed(spec->name) && !has(subject.done_passes, spec->name))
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
