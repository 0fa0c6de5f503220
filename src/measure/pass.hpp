#pragma once

#include <functional>
#include <span>
#include <string>

#include "base/machine/machine_state.hpp"
#include "measure/loading.hpp"
#include "measure/testbed.hpp"
#include "record/evidence.hpp"

// A pass is one kind of measurement. This part runs on the device; passes/spec.hpp has the rest.
namespace infermeter {

class WorkerPool;

// A fault of the power sensor, which is no one subject's.
class SensorFailure : public Failure {
 public:
  using Failure::Failure;
};

// One subject during one visit.
struct Measurement {
  const Subject& subject;
  Setup setup;
  Visit visit;
  Duration start{};
  MachineState state_at_start;
  // In a sweep, the latency pass leaves its worker here with the model warm, for the next passes.
  OpenWorker worker;
  bool may_keep_worker = false;

  void begin(const Testbed& testbed);
  void note_runtime(const RuntimeBuild& build);

  bool has_failed(const std::string& pass) const {
    return visit.error || visit.failed_passes.contains(pass);
  }

  // Takes a step of a pass, unless the point or that pass has failed. Any Failure but a sensor's
  // fails the pass, which then costs only its own figures.
  void attempt(const std::string& pass, const std::function<void()>& step);

  // Adds what the pass saw to the visit, unless the point or that pass has failed.
  void observe(const std::string& pass, Json observation);
};

// Begins a measurement of each stage of a pipeline, as a model by itself.
std::vector<Measurement> stages_of(const Measurement& pipeline, const Testbed& testbed);

using Measurements = std::span<Measurement>;

struct PassContext {
  const Job& job;
  const Testbed& testbed;
  WorkerPool& pool;
  ProgressListener on_progress;
  // The last visit's evidence may still be on its way to the store. Timing must wait for that.
  std::function<void()> await_quiet;
};

// One object serves one job. Its constructor may throw Failure, before anything is measured.
class Pass {
 public:
  explicit Pass(const PassContext& context)
      : context_(context), method_(context.job.method), testbed_(context.testbed) {}
  virtual ~Pass() = default;

  // Measures the subjects by turns, in workers of its own, and adds an observation to each.
  virtual void run(Measurements all) = 0;

  // Does its part in a sweep's short visit. Unless a pass overrides this to use the warm worker, it
  // gives that worker back and calls `run`.
  virtual void visit(Measurement& one);
  // A screening visits several subjects together. This is `visit` for each, unless a pass overrides
  // it.
  virtual void visit_together(std::span<Measurement* const> group);

 protected:
  // Hands the subject's warm worker to the pool, or ends it.
  void give_back_worker(Measurement& one) const;

  const PassContext& context_;
  const Method& method_;
  const Testbed& testbed_;
};

}  // namespace infermeter
