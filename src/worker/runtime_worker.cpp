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
#include "base/system/files.hpp"
#include "base/tensors/elements.hpp"
#include "runtimes/profiling.hpp"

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

}  // namespace

// The buffer is written here, so that its pages are in the memory baseline and cause no faults.
RuntimeWorker::RuntimeWorker(OpenBackend open_backend, Clock& clock)
    : open_backend_(std::move(open_backend)),
      clock_(clock),
      call_times_(most_calls_per_block, 1ns) {}

RuntimeBuild RuntimeWorker::open(const RuntimeChoice& runtime) {
  backend_ = open_backend_(runtime);
  return backend_->describe();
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
  if (!backend().compile(settings, inputs_)) return std::nullopt;
  return clock_.now() - start;
}

LoadReport RuntimeWorker::load_model(RequestedSettings settings, const LoadModel& open) {
  const std::vector<TensorSpec> specs = specs_of(inputs_);
  LoadReport report{.baseline_bytes = status_bytes("VmRSS:")};
  const auto timed_open = [&] {
    const Duration start = clock_.now();
    model_ = open(settings, specs);
    report.load_time = clock_.now() - start;
  };
  try {
    timed_open();
  } catch (const Failure&) {
    if (!settings.may_fix_sizes) throw;
    settings.sizes = "fixed";
    timed_open();
  }
  model_->copy_in(inputs_);
  report.loaded_bytes = status_bytes("VmRSS:");
  report.settings = model_->settings();
  report.settings.sizes = settings.sizes;
  resets_state_ = report.settings.state == "reset";
  return report;
}

LoadReport RuntimeWorker::load(const RequestedSettings& settings) {
  LoadReport report = load_model(settings, [&](const auto& chosen, const auto& specs) {
    return backend().load(chosen, specs);
  });
  rpc_call_.reset();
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

void RuntimeWorker::start_profile() {
  dynamic_cast<ProfiledModel&>(loaded_model()).start_profile();
}

KernelProfile RuntimeWorker::take_profile() {
  return dynamic_cast<ProfiledModel&>(loaded_model()).take_profile();
}

Block RuntimeWorker::time_block(const BlockRequest& request) {
  LoadedModel& model = loaded_model();
  if (auto* rpc = dynamic_cast<RpcModel*>(&model)) return time_rpc_calls(*rpc, request);
  for (int i = 0; i < request.discarded_calls; ++i) {
    if (resets_state_) model.reset_state();
    model.run();
  }
  const Duration preempted_before = clock_.time_preempted();
  const Duration cpu_before = clock_.cpu_time();
  Block block =
      request.period > 0ns ? time_frames(model, request) : time_tight_loop(model, request);
  block.cpu_time = clock_.cpu_time() - cpu_before;
  block.time_preempted = clock_.time_preempted() - preempted_before;
  block.wall_time = block.end - block.start;
  add_calls(block, std::span(call_times_).first(block.calls), request.max_samples, thinning_);
  return block;
}

// A server is told a number of calls, not a length of time.
Block RuntimeWorker::time_rpc_calls(RpcModel& model, const BlockRequest& request) {
  const std::int64_t fitting = rpc_call_ ? request.duration / *rpc_call_ + 1 : 1;
  const std::int64_t calls =
      std::clamp<std::int64_t>(fitting, request.min_calls, most_calls_per_block);
  const std::vector<Duration> times = model.time_calls(static_cast<int>(calls));
  Block block{.calls = calls, .wall_time = std::reduce(times.begin(), times.end())};
  rpc_call_ = std::max(block.wall_time / calls, 1ns);
  add_calls(block, times, request.max_samples, thinning_);
  return block;
}

// One reading of the clock ends a call and starts the next, unless state is reset between them.
Block RuntimeWorker::time_tight_loop(LoadedModel& model, const BlockRequest& request) {
  const auto min_calls = static_cast<std::size_t>(request.min_calls);
  std::size_t calls = 0;
  if (resets_state_) model.reset_state();
  const Duration start = clock_.now();
  const Duration end = start + request.duration;
  Duration last = start;
  while (calls < most_calls_per_block && (calls < min_calls || last < end)) {
    if (resets_state_ && calls > 0) {
      model.reset_state();
      last = clock_.now();
    }
    model.run();
    const Duration now = clock_.now();
    call_times_[calls++] = now - last;
    last = now;
  }
  return {.calls = static_cast<std::int64_t>(calls), .start = start, .end = last};
}

// As with a camera, a model that has fallen behind goes on with the newest frame. A request that
// came late is not the model's fault, so it shifts the schedule.
Block RuntimeWorker::time_frames(LoadedModel& model, const BlockRequest& request) {
  Block block{.start = std::max(request.first_due, clock_.now())};
  Duration due = block.start;
  do {
    if (resets_state_) model.reset_state();
    clock_.sleep_until(due);
    const Duration start = clock_.now();
    model.run();
    block.end = clock_.now();
    call_times_[block.calls++] = block.end - start;
    const std::int64_t overtaken_by = (block.end - due - 1ns) / request.period;
    if (overtaken_by > 0) ++block.late;
    if (overtaken_by > 1) block.dropped += overtaken_by - 1;
    due += request.period * std::max<std::int64_t>(overtaken_by, 1);
  } while (due < block.start + request.duration && block.calls < std::ssize(call_times_));
  block.end = std::max(block.end, due);
  return block;
}

std::int64_t RuntimeWorker::peak_memory() { return status_bytes("VmHWM:"); }

TensorReport RuntimeWorker::examine_tensors() {
  LoadedModel& model = loaded_model();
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
  report.copy_out_ms = time_copy_ms([&] { model.copy_out(); });
  report.copy_in_ms = time_copy_ms([&] { model.copy_in(inputs_); });
  return report;
}

Backend& RuntimeWorker::backend() {
  if (!backend_) throw Failure("no runtime is open");
  return *backend_;
}

LoadedModel& RuntimeWorker::loaded_model() {
  if (!model_) throw Failure("no model is loaded");
  return *model_;
}

// Returns the median of some batches of copies. Here a batch is long enough that reading the clock
// does not count. Over a network one copy may take seconds, so there are only three.
double RuntimeWorker::time_copy_ms(const std::function<void()>& copy) {
  const auto time_batch = [&](int copies) {
    const Duration start = clock_.now();
    for (int i = 0; i < copies; ++i) copy();
    return clock_.now() - start;
  };
  const bool is_local = dynamic_cast<RpcModel*>(model_.get()) == nullptr;
  if (is_local) copy();
  int copies = 1;
  while (is_local && copies < 4096 && time_batch(copies) < 50us) copies *= 4;
  std::vector<Duration> batches(is_local ? 5 : 3);
  for (Duration& batch : batches) batch = time_batch(copies);
  std::ranges::sort(batches);
  return to_ms(batches[batches.size() / 2]) / copies;
}

}  // namespace infermeter
