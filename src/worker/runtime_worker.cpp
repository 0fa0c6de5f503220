#include "worker/runtime_worker.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <numeric>
#include <span>
#include <string>

#include "base/digest.hpp"
#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/system/files.hpp"
#include "base/tensors/elements.hpp"
#include "base/text.hpp"
#include "runtimes/profiling.hpp"
#include "worker/generator.hpp"
#include "worker/pipeline.hpp"
#include "worker/serving.hpp"

namespace infermeter {
namespace {

// Returns a figure of this process's memory, as the kernel counts it.
std::int64_t status_bytes(std::string_view key) {
  const std::string status = read_text("/proc/self/status");
  const std::size_t at = status.find(key);
  if (at == std::string::npos) throw Failure("/proc/self/status has no {} line", key);
  return std::stoll(status.substr(at + key.size())) * 1024;
}

using namespace std::chrono_literals;

constexpr std::size_t most_calls_per_block = 1U << 15U;

std::string digest_of_values(const Tensor& tensor) {
  std::vector<std::string_view> parts{tensor.bytes.view()};
  // Each terminator is included, so that where one string ends counts too.
  for (const std::string& text : tensor.strings) parts.emplace_back(text.c_str(), text.size() + 1);
  return digest_of(parts);
}

void add_calls(Block& block, std::span<const Duration> calls, int max_samples, Random& thinning) {
  block.fastest = std::ranges::min(calls);
  block.slowest = std::ranges::max(calls);
  block.total = std::reduce(calls.begin(), calls.end());
  // Every n-th call would be a biased choice for a model that is slow every n-th call.
  std::sample(calls.begin(), calls.end(), std::back_inserter(block.samples), max_samples, thinning);
}

// Each element gets one byte, which tells finite values, NaN and the two infinities apart.
std::string non_finite_pattern(const Tensor& tensor) {
  std::string pattern(element_count(tensor.spec.shape), '0');
  for (std::int64_t i = 0; i < std::ssize(pattern); ++i) {
    const Number value = element_at(tensor.spec.dtype, tensor.bytes.view(), i);
    if (std::isnan(value)) pattern[i] = 'n';
    if (std::isinf(value)) pattern[i] = value > 0 ? '+' : '-';
  }
  return pattern;
}

// `load` reads the settings, whose sizes are fixed here if it fails with open ones.
Duration time_loading(RequestedSettings& settings, Clock& clock,
                      const std::function<void()>& load) {
  const auto timed = [&] {
    const Duration start = clock.now();
    load();
    return clock.now() - start;
  };
  try {
    return timed();
  } catch (const Failure&) {
    if (!settings.may_fix_sizes) throw;
    settings.sizes = "fixed";
    return timed();
  }
}

// A generator stands for the file's own outputs.
RequestedSettings for_backend(RequestedSettings settings) {
  if (settings.generation) settings.outputs = settings.generation->outputs;
  return settings;
}

}  // namespace

// The buffer is written here, so that its pages are in the memory baseline and cause no faults.
RuntimeWorker::RuntimeWorker(OpenBackend open_backend, Clock& clock, Probes probes)
    : open_backend_(std::move(open_backend)),
      clock_(clock),
      probes_(std::move(probes)),
      call_times_(most_calls_per_block, 1ns) {}

RuntimeBuild RuntimeWorker::open(const RuntimeChoice& runtime) {
  backend_ = (backends_[runtime.name] = open_backend_(runtime)).get();
  return backend_->describe();
}

Backend& RuntimeWorker::backend_for(const RuntimeChoice& runtime) {
  std::shared_ptr<Backend>& backend = backends_[runtime.name];
  if (!backend) backend = open_backend_(runtime);
  return *backend;
}

void RuntimeWorker::make_inputs(const std::vector<InputRequest>& inputs) {
  inputs_.clear();
  for (const auto& [plan, file] : inputs) {
    Tensor& tensor = inputs_.emplace_back(make_input(plan));
    if (file) tensor.bytes = Blob(std::string(MappedFile(*file).bytes()));
  }
  if (model_) model_->copy_in(inputs_);
}

// The timeout is kept by the process that waits for this one.
std::optional<Duration> RuntimeWorker::compile(const RequestedSettings& settings,
                                               Duration /*timeout*/) {
  const Duration start = clock_.now();
  // What is compiled for a language model does not depend on its inputs' values.
  std::vector<Tensor> inputs = inputs_;
  if (const auto& plan = settings.generation) {
    inputs = transformed(plan->specs_at(0, plan->prompt_tokens), [](const TensorSpec& spec) {
      return Tensor{spec, Blob(std::string(byte_size(spec.dtype, spec.shape), 0))};
    });
  }
  if (!backend().compile(for_backend(settings), inputs)) return std::nullopt;
  return clock_.now() - start;
}

std::unique_ptr<LoadedModel> RuntimeWorker::open_model(const RequestedSettings& settings,
                                                       const std::vector<Tensor>& inputs,
                                                       const LoadModel& open) {
  if (!settings.generation) return open(settings, specs_of(inputs));
  const GenerationPlan& plan = *settings.generation;
  return std::make_unique<Generator>(
      open(for_backend(settings), plan.specs_at(0, plan.prompt_tokens)), plan, clock_);
}

LoadReport RuntimeWorker::load_model(RequestedSettings settings, const LoadModel& open) {
  LoadReport report{.baseline_bytes = status_bytes("VmRSS:")};
  report.load_time =
      time_loading(settings, clock_, [&] { model_ = open_model(settings, inputs_, open); });
  report = finish_loading(std::move(report), settings.threads == 1);
  report.settings.sizes = settings.sizes;
  return report;
}

LoadReport RuntimeWorker::finish_loading(LoadReport report, bool has_one_thread) {
  model_->copy_in(inputs_);
  report.loaded_bytes = status_bytes("VmRSS:");
  report.settings = model_->settings();
  calls_.emplace(Calls{*model_, clock_, probes_, feeder_, call_times_,
                       report.settings.state == "reset", has_one_thread});
  return report;
}

// As for one model, opening the runtimes is no part of the load's time or memory.
LoadReport RuntimeWorker::load_pipeline(const std::vector<StageRequest>& stages) {
  load_copy_ = [stages](RuntimeWorker& copy) { copy.load_pipeline(stages); };
  const std::vector<RuntimeBuild> builds = transformed(
      stages, [&](const StageRequest& stage) { return backend_for(stage.runtime).describe(); });
  LoadReport report{.baseline_bytes = status_bytes("VmRSS:"),
                    .runtimes = {{join_distinct(transformed(builds, &RuntimeBuild::version)),
                                  join_distinct(transformed(builds, &RuntimeBuild::library)),
                                  join_distinct(transformed(builds, &RuntimeBuild::build))}}};
  auto& pipeline = static_cast<Pipeline&>(*(model_ = std::make_unique<Pipeline>(clock_)));
  std::size_t next_input = 0;
  bool has_one_thread = true;
  for (StageRequest request : stages) try {
      Pipeline::Stage& stage = pipeline.add({request.name, request.calls});
      for (const std::string& name : request.inputs)
        stage.inputs.emplace_back(inputs_.at(next_input++)).spec.name = name;
      report.load_time += time_loading(request.settings, clock_, [&] {
        stage.model = open_model(request.settings, stage.inputs,
                                 std::bind_front(&Backend::load, &backend_for(request.runtime)));
      });
      report.stages.push_back(stage.settings = stage.model->settings());
      if (request.calls_file) feeder_.add(*request.calls_file, *stage.model, stage.inputs);
      has_one_thread &= request.settings.threads == 1;
    } catch (const Failure& failure) {
      throw Failure("stage '{}': {}", request.name, failure.what());
    }
  return finish_loading(std::move(report), has_one_thread);
}

LoadReport RuntimeWorker::load(const RequestedSettings& settings) {
  load_copy_ = [settings](RuntimeWorker& copy) { copy.load(settings); };
  LoadReport report = load_model(settings, [&](const auto& chosen, const auto& specs) {
    return backend().load(chosen, specs);
  });
  if (auto* rpc = dynamic_cast<RpcBackend*>(&backend())) report.remote = rpc->take_use();
  return report;
}

LoadReport RuntimeWorker::load_profiled(const RequestedSettings& settings, bool with_graph) {
  auto* profiling = dynamic_cast<ProfilingBackend*>(&backend());
  if (profiling == nullptr) return Worker::load_profiled(settings, with_graph);
  return load_model(settings, [&](const auto& chosen, const auto& specs) {
    return profiling->load_profiled(chosen, specs, with_graph);
  });
}

void RuntimeWorker::unload() {
  copies_.clear();
  calls_file_.reset();
  feeder_ = {};
  model_.reset();
}

void RuntimeWorker::start_profile() {
  dynamic_cast<ProfiledModel&>(loaded_model()).start_profile();
}

KernelProfile RuntimeWorker::take_profile() {
  return dynamic_cast<ProfiledModel&>(loaded_model()).take_profile();
}

Block RuntimeWorker::time_block(const BlockRequest& request) {
  LoadedModel& model = loaded_model();
  feeder_.start_at(request.first_of_data);
  // A server makes an untimed call of its own before each block.
  if (is_local(model)) calls_.value().discard(request.discarded_calls);
  auto* pipeline = dynamic_cast<Pipeline*>(&model);
  if (pipeline != nullptr) pipeline->take_times();
  auto* generator = dynamic_cast<Generator*>(&model);
  if (generator != nullptr) generator->start_block(request.prompts_only);
  Block block = workload_for(model, request)(calls_.value(), request);
  if (generator != nullptr) generator->add_to(block);
  if (pipeline != nullptr) block.stage_times = pipeline->take_times();
  add_calls(block, std::span(call_times_).first(block.calls), request.max_samples, thinning_);
  block.first_calls = std::exchange(feeder_.first_calls, {});
  return block;
}

Scores RuntimeWorker::score(const ScoreRequest& request) {
  return dynamic_cast<Generator&>(loaded_model()).score(request);
}

void RuntimeWorker::add_copy() {
  RuntimeWorker& copy =
      *copies_.emplace_back(std::make_unique<RuntimeWorker>(open_backend_, clock_));
  copy.backends_ = backends_;
  copy.backend_ = backend_;
  copy.inputs_ = inputs_;
  load_copy_(copy);
  if (calls_file_) copy.use_data(*calls_file_);
}

Served RuntimeWorker::serve(const Traffic& traffic) {
  if (!is_local(loaded_model())) throw Failure("an RPC server cannot serve requests");
  while (std::ssize(copies_) + 1 < traffic.concurrency) add_copy();
  std::vector<Calls*> all{&calls_.value()};
  for (int i = 1; i < traffic.concurrency; ++i) all.push_back(&copies_[i - 1]->calls_.value());
  Random places(traffic.seed, 1);
  for (Calls* each : all) each->feeder.start_at(static_cast<std::int64_t>(places.below(1U << 30U)));
  Served served = serve_requests(all, traffic);
  add_calls(served.responses, std::span(call_times_).first(served.responses.calls),
            traffic.max_samples, thinning_);
  feeder_.first_calls.clear();
  feeder_.cpu_time = {};
  return served;
}

std::int64_t RuntimeWorker::peak_memory() { return status_bytes("VmHWM:"); }

TensorReport RuntimeWorker::examine_tensors() {
  LoadedModel& model = loaded_model();
  // The outputs are to be those of the inputs that the record describes.
  if (feeder_.start_at(std::nullopt)) time_block({});
  TensorReport report;
  for (const Tensor& input : inputs_) {
    report.input_digests.push_back(digest_of_values(input));
    report.input_bytes += payload_bytes(input);
  }
  for (const Tensor& output : model.outputs()) {
    report.outputs.push_back(output.spec);
    report.output_bytes += payload_bytes(output);
    if (!all_finite(output.spec.dtype, output.bytes.view())) {
      report.non_finite_outputs.push_back(output.spec.name);
      report.non_finite_digest =
          digest_of({report.non_finite_digest.value_or(""), non_finite_pattern(output)});
    }
  }
  if (auto* generator = dynamic_cast<Generator*>(&model))
    report.generated = generator->last_generation();
  report.copy_out_ms = time_copy_ms([&] { model.copy_out(); });
  report.copy_in_ms = time_copy_ms([&] { model.copy_in(inputs_); });
  return report;
}

// Returns the median of some batches of copies. Here a batch is long enough that reading the clock
// does not count. Over a network one copy may take seconds, so there are only three.
double RuntimeWorker::time_copy_ms(const std::function<void()>& copy) {
  const auto time_batch = [&](int copies) {
    const Duration start = clock_.now();
    for (int i = 0; i < copies; ++i) copy();
    return clock_.now() - start;
  };
  if (is_local(*model_)) copy();
  int copies = 1;
  while (is_local(*model_) && copies < 4096 && time_batch(copies) < 50us) copies *= 4;
  std::vector<Duration> batches(is_local(*model_) ? 5 : 3);
  for (Duration& batch : batches) batch = time_batch(copies);
  std::ranges::sort(batches);
  return to_ms(batches[batches.size() / 2]) / copies;
}

}  // namespace infermeter
