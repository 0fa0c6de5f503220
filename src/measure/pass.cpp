#include "measure/pass.hpp"

#include <utility>

#include "base/text.hpp"
#include "base/timestamps.hpp"
#include "measure/worker_pool.hpp"

namespace infermeter {

void Measurement::begin(const Testbed& testbed) {
  visit.started_at = utc_now();
  start = testbed.clock.now();
  state_at_start = testbed.read_state();
}

void Measurement::note_runtime(const RuntimeBuild& build) {
  setup.runtime = {subject.runtime_name(), build.version, build.library, build.build};
}

void Measurement::attempt(const std::string& pass, const std::function<void()>& step) try {
  if (!has_failed(pass)) step();
} catch (const SensorFailure&) {
  throw;
} catch (const Failure& failure) {
  visit.failed_passes[pass] = one_line(failure.what());
}

void Measurement::observe(const std::string& pass, Json observation) {
  if (!has_failed(pass)) visit.observations[pass] = std::move(observation);
}

std::vector<Measurement> stages_of(const Measurement& pipeline, const Testbed& testbed) {
  std::vector<Measurement> stages;
  stages.reserve(pipeline.subject.stages.size());
  for (const Subject& stage : pipeline.subject.stages)
    stages.push_back({stage, setup_of(stage, pipeline.setup.method, testbed.platform)});
  return stages;
}

void Pass::visit_together(std::span<Measurement* const> group) {
  for (Measurement* one : group) visit(*one);
}

void Pass::give_back_worker(Measurement& one) const {
  OpenWorker worker = std::exchange(one.worker, {});
  if (worker.process && one.may_keep_worker && one.visit.failed_passes.empty())
    context_.pool.keep(one.subject.point, std::move(worker));
}

void Pass::visit(Measurement& one) {
  give_back_worker(one);
  run({&one, 1});
}

}  // namespace infermeter
