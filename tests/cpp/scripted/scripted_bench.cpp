#include "scripted/scripted_bench.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/random.hpp"
#include "passes/run_job.hpp"
#include "runtimes/profiling.hpp"
#include "scripted/world.hpp"
#include "worker/runtime_worker.hpp"

namespace infermeter::scripted {
namespace {

constexpr int prompt_tokens = 100;

class ScriptedDecoder final : public Decoder {
 public:
  ScriptedDecoder(World& world, LoadedModel& model, const Steps& steps)
      : world_(world), model_(model), steps_(steps) {}

  void empty_cache() override { world_.pass_ms(0.001, steps_.watts); }
  Logits decode(std::span<const std::int64_t> /*tokens*/, std::int64_t past) override {
    past == 0 ? model_.run() : world_.pass_ms(steps_.ms(past), steps_.watts);
    return {DType::float32, reinterpret_cast<const char*>(&score_), {1, 1}};
  }
  std::int64_t cache_bytes() override { return 0; }

 private:
  World& world_;
  LoadedModel& model_;
  const Steps& steps_;
  float score_ = 1;
};

class ScriptedModel final : public ProfiledModel {
 public:
  ScriptedModel(World& world, int model)
      : world_(world), script_(world.scripts.at(model)), launch_(world.launches[model]++) {
    world.pass_ms(script_.load_ms);
  }

  EffectiveSettings settings() const override { return {}; }
  void copy_in(const std::vector<Tensor>& /*inputs*/) override { world_.pass_ms(0.25); }
  void copy_out() override { world_.pass_ms(0.125); }
  std::vector<Tensor> outputs() override { return {}; }

  void run() override {
    world_.most_awake = std::max(world_.most_awake, world_.awake);
    const bool after_switch = std::exchange(world_.last_to_run, this) != this;
    const double idle_ms = to_ms(world_.time - world_.last_call_ended);
    const Call call{launch_,      calls_++, to_seconds(world_.time),
                    after_switch, idle_ms,  world_.celsius};
    const double waited_ms = script_.preempted_ms ? script_.preempted_ms(call) : 0;
    world_.preempted += from_seconds(waited_ms / 1e3);
    const double ms = script_.call_ms(call) + waited_ms;
    world_.pass_ms(ms, script_.watts);
    if (profile_) note_kernels(ms);
    world_.last_call_ended = world_.time;
  }

  std::unique_ptr<Decoder> decoder(const GenerationPlan& /*plan*/) override {
    return std::make_unique<ScriptedDecoder>(world_, *this, script_.steps);
  }

  void start_profile() override { profile_.emplace(); }
  KernelProfile take_profile() override { return profile_.value().finish(0); }

 private:
  void note_kernels(double call_ms) {
    profile_->begin_call();
    for (const double share : script_.kernel_shares) {
      profile_->add({"kernel"}, share * call_ms * 1e3 + script_.profiler.within_us);
      world_.pass_ms((script_.profiler.within_us + script_.profiler.outside_us) / 1e3);
    }
  }

  std::optional<ProfileWriter> profile_;
  World& world_;
  const Script& script_;
  int launch_;
  std::int64_t calls_ = 0;
};

class ScriptedBackend final : public ProfilingBackend {
 public:
  explicit ScriptedBackend(World& world) : world_(world) {}

  RuntimeBuild describe() const override { return {"1"}; }
  std::vector<std::string> devices() override { return {"cpu"}; }
  Placement identify(const RequestedSettings& /*settings*/) override { return {}; }
  std::unique_ptr<LoadedModel> load(const RequestedSettings& settings,
                                    const std::vector<TensorSpec>& inputs) override {
    return load_profiled(settings, inputs, false);
  }
  std::unique_ptr<ProfiledModel> load_profiled(const RequestedSettings& settings,
                                               const std::vector<TensorSpec>& /*inputs*/,
                                               bool /*with_graph*/) override {
    return std::make_unique<ScriptedModel>(world_, std::stoi(settings.model_path));
  }

 private:
  World& world_;
};

class InProcessLaunch final : public WorkerClient {
 public:
  explicit InProcessLaunch(World& world)
      : world_(world),
        worker_([&](const RuntimeChoice&) { return std::make_unique<ScriptedBackend>(world); },
                world,
                [&] {
                  const Duration time =
                      from_seconds(1e-5 * world.machine.slowdown(to_seconds(world.time)));
                  return ProbeTimes{time, time, time};
                }) {
    set_awake(true);
  }
  InProcessLaunch(const InProcessLaunch&) = delete;
  InProcessLaunch& operator=(const InProcessLaunch&) = delete;
  ~InProcessLaunch() override { set_awake(false); }

  RuntimeBuild open(const RuntimeChoice& runtime) override { return worker_.open(runtime); }
  void make_inputs(const std::vector<InputRequest>& inputs) override {
    worker_.make_inputs(inputs);
  }
  std::vector<std::string> devices() override { return worker_.devices(); }
  Placement identify(const RequestedSettings& settings) override {
    return worker_.identify(settings);
  }
  std::optional<Duration> compile(const RequestedSettings& settings, Duration timeout) override {
    return worker_.compile(settings, timeout);
  }
  std::vector<Tensor> outputs() override { return worker_.outputs(); }
  Scores score(const ScoreRequest& request) override { return worker_.score(request); }
  std::optional<std::vector<std::string>> cpu_nodes() override { return worker_.cpu_nodes(); }
  LoadReport load(const RequestedSettings& settings) override { return worker_.load(settings); }
  LoadReport load_pipeline(const std::vector<StageRequest>& stages) override {
    return worker_.load_pipeline(stages);
  }
  void use_data(const std::string& calls_file) override { worker_.use_data(calls_file); }
  Block time_block(const BlockRequest& request) override { return worker_.time_block(request); }
  Served serve(const Traffic& traffic) override { return worker_.serve(traffic); }
  std::int64_t peak_memory() override { return 1'000'000; }
  TensorReport examine_tensors() override { return worker_.examine_tensors(); }
  void unload() override { worker_.unload(); }
  LoadReport load_profiled(const RequestedSettings& settings, bool with_graph) override {
    return worker_.load_profiled(settings, with_graph);
  }
  void start_profile() override { worker_.start_profile(); }
  KernelProfile take_profile() override { return worker_.take_profile(); }
  void suspend() override { set_awake(false); }
  void resume() override { set_awake(true); }
  std::optional<int> last_core() override { return 0; }
  void confine_to(const std::vector<int>& /*cores*/) override {}

 private:
  void set_awake(bool awake) {
    if (std::exchange(awake_, awake) != awake) world_.awake += awake ? 1 : -1;
  }

  World& world_;
  RuntimeWorker worker_;
  bool awake_ = false;
};

double normal(Random& random) {
  const double radius = std::sqrt(-2 * std::log(static_cast<double>(random.uniform())));
  return radius * std::cos(2 * std::numbers::pi * random.uniform());
}

Job job_of(const std::vector<Script>& scripts, const Method& method) {
  Job job{.method = method};
  for (std::size_t i = 0; i < scripts.size(); ++i) {
    Subject& subject = job.subjects.emplace_back(Subject{.loadable = {{std::to_string(i)}}});
    if (scripts[i].steps.tokens == 0) continue;
    subject.generation = {1, prompt_tokens, scripts[i].steps.tokens, 1};
    subject.inputs = {{{{prompt_input, DType::int64, {1, prompt_tokens}}}, Fill::integers}};
  }
  return job;
}

MachineState state_of(World& world) {
  world.sleep_until(world.time + from_seconds(world.machine.reading_state_ms / 1e3));
  const bool throttled = world.celsius > world.machine.throttles_at_c;
  MachineState state{.clocks_mhz = {{"cpu0", throttled ? 1000 : 2000}},
                     .temperatures_c = {{"cpu", world.celsius}}};
  if (throttled) state.throttled_by = {"cpufreq"};
  return state;
}

Testbed testbed_in(World& world) {
  return {.launcher = [&](Duration) { return std::make_unique<InProcessLaunch>(world); },
          .clock = world,
          .platform = {.affinity = {0}},
          .start_meter = [&] { return start_scripted_meter(world); },
          .read_state = [&] { return state_of(world); }};
}

Outcome outcome_of(const Job& job, const std::vector<Script>& scripts, const Machine& machine) {
  World world(scripts, machine);
  WorkerPool pool;
  Outcome outcome;
  run_job(job, testbed_in(world), pool, {[&](std::size_t /*subject*/, Evidence evidence) {
            outcome.records.push_back(summarise(evidence));
            outcome.evidence.push_back(std::move(evidence));
          }});
  outcome.elapsed_s = to_seconds(world.time);
  outcome.most_awake = world.most_awake;
  return outcome;
}

}  // namespace

Outcome measure_scripts(const std::vector<Script>& scripts, const Method& method,
                        const Machine& machine) {
  return outcome_of(job_of(scripts, method), scripts, machine);
}

Record serve_script(const Script& model, const std::string& rate, const Method& method) {
  const std::vector scripts{model};
  Job job = job_of(scripts, method);
  job.subjects[0].point.choices["rate"] = rate;
  return outcome_of(job, scripts, {}).records.at(0);
}

Outcome visit_scripts(const std::vector<Script>& scripts, const VisitPlan& plan,
                      const Method& method, const Machine& machine) {
  Job job = job_of(scripts, method);
  job.visits = plan;
  return outcome_of(job, scripts, machine);
}

Record sweep_script(const Script& model, int visits, const Method& method, const Machine& machine) {
  const VisitPlan plan{.visit_length = std::chrono::milliseconds(300),
                       .fewest_visits = visits,
                       .most_visits = visits};
  return pooled(visit_scripts({model}, plan, method, machine).evidence);
}

Record pooled(const std::vector<Evidence>& visits) {
  Evidence evidence{.is_of_sweep = true};
  for (const Evidence& visit : visits) evidence.append(visit);
  return summarise(evidence);
}

profile_pass::Observation profile_script(const Script& model, const Script& calibration) {
  const std::vector scripts{model, calibration};
  Job job = job_of(scripts, {.passes = {{"layers", true}}});
  job.subjects[0].parts = {job.subjects[1]};
  job.subjects.pop_back();
  return outcome_of(job, scripts, {}).evidence[0].visits[0].observations.at(profile_pass::name);
}

Script noisy_script(double median_ms, const Noise& noise, std::uint64_t seed) {
  return {[=, of_calls = Random(seed)](const Call& call) mutable {
    Random of_launch(seed, call.launch + 1);
    return median_ms * (1 + noise.drift * call.now_s / 3) *
           std::exp(noise.between_launches * normal(of_launch) +
                    noise.between_calls * normal(of_calls));
  }};
}

Rates simulate_runs(const Noise& noise, int trials) {
  constexpr double truth = 2;
  Rates rates;
  const auto count = [&](double& rate, bool happened) { rate += happened ? 1.0 / trials : 0; };
  for (int seed = 0; seed < trials; ++seed) {
    const Record record = measure_scripts({noisy_script(truth, noise, seed)}).records[0];
    const Latency& latency = record.latency_ms.value();
    count(rates.covered, latency.ci_low <= truth && truth <= latency.ci_high);
    count(rates.warned_of_drift, has_warning(record, "drift"));
    count(rates.warned_of_noise, has_warning(record, "drift") || has_warning(record, "noisy") ||
                                     has_warning(record, "contended") ||
                                     has_warning(record, "not_steady"));
    count(rates.converged, record.converged);
    rates.mean_half_width += (latency.ci_high - latency.ci_low) / 2 / latency.median / trials;
  }
  return rates;
}

}  // namespace infermeter::scripted
