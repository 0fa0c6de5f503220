#include "passes/latency/latency.hpp"

#include <algorithm>
#include <utility>

#include "measure/worker_pool.hpp"

namespace infermeter::latency_pass {
namespace {

class LatencyPass final : public Pass {
 public:
  // The first workers open while the passes before this one run.
  explicit LatencyPass(const PassContext& context) : Pass(context) {
    const std::optional<VisitPlan>& visits = context.job.visits;
    if (visits)
      context.pool.prepare_for(context.job, testbed_);
    else
      spares_.emplace(context.job, testbed_);
    if (visits && visits->reference) reference_.emplace(*visits->reference, testbed_);
  }

  void run(Measurements all) override {
    time_launches(context_, spares_.value(), all);
    spares_.reset();
  }
  void visit(Measurement& one) override {
    time_visit(context_, reference_ ? &*reference_ : nullptr, one);
  }

  void visit_together(std::span<Measurement* const> group) override {
    group.size() > 1 ? time_group(context_, reference_.value(), group)
                     : Pass::visit_together(group);
  }

 private:
  std::optional<SpareWorkers> spares_;
  std::optional<ReferenceNetwork> reference_;
};

// A setting that was read back equals the request, or the launch has failed.
void note_settings(Measurement& one, const EffectiveSettings& actual) {
  Setup& setup = one.setup;
  setup.state = actual.state;
  setup.runtime.settings = actual.others;
  if (actual.sizes) setup.sizes = actual.sizes;
  if (actual.device) std::erase(setup.unverified, "device");
  if (actual.precision) std::erase(setup.unverified, "precision");
  if (actual.threads) std::erase(setup.unverified, "threads");
  one.visit.warnings.insert(one.visit.warnings.end(), actual.warnings.begin(),
                            actual.warnings.end());
}

}  // namespace

LaunchCosts costs_of(const Launch& launch) {
  const auto mb = [](std::int64_t bytes) { return static_cast<double>(bytes) / 1e6; };
  const LoadReport& load = launch.load;
  // The kernel updates its high-water mark lazily.
  return {to_ms(load.load_time),
          to_ms(launch.first_run),
          to_ms(launch.warm_up),
          launch.settled,
          {mb(load.baseline_bytes), mb(load.loaded_bytes),
           mb(std::max(launch.peak_bytes, load.loaded_bytes))}};
}

void observe(Measurement& one, Timings timings, Observation seen) {
  if (timings.runtime) one.note_runtime(*timings.runtime);
  if (!timings.launches.empty()) {
    const LoadReport& load = timings.launches[0].load;
    if (load.runtimes) one.note_runtime(*load.runtimes);
    note_settings(one, load.settings);
  }
  one.visit.error = timings.error;
  if (timings.error) return;

  std::optional<RemoteUse>& remote = one.visit.remote;
  for (const Launch& launch : timings.launches) {
    seen.launches.push_back(costs_of(launch));
    if (launch.load.remote) (remote ? *remote : remote.emplace()).add(*launch.load.remote);
  }
  seen.calls = timings.calls;
  seen.cpu_ms = to_ms(timings.cpu_time);
  seen.waiting_share = to_ms(timings.time_preempted) / std::max(to_ms(timings.wall_time), 1e-6);
  seen.run_moves_inputs = timings.launches[0].load.settings.run_moves_inputs;
  seen.run_moves_outputs = timings.launches[0].load.settings.run_moves_outputs;
  seen.ratios = std::move(timings.ratios);
  seen.tensors = std::move(timings.tensors.value());
  const std::vector<std::string> digests = std::exchange(seen.tensors.input_digests, {});
  for (std::size_t i = 0; i < digests.size(); ++i) one.setup.inputs.at(i).digest = digests[i];
  one.setup.outputs = std::exchange(seen.tensors.outputs, {});
  one.setup.non_finite_digest = seen.tensors.non_finite_digest;
  if (const auto generated = std::exchange(seen.tensors.generated, {}))
    one.observe(generation_section, generated);
  one.visit.rounds = std::move(timings.rounds);
  one.observe(name, seen);
}

PassSpec spec() {
  return {.name = name,
          .works_over_rpc = true,
          .start = start_pass<LatencyPass>,
          .summarise = summarise,
          .estimate = estimate};
}

}  // namespace infermeter::latency_pass
