#include "measure/loading.hpp"

#include <algorithm>

#include "base/lists.hpp"
#include "base/machine/target.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter {
namespace {

template <typename T>
void require_in_effect(std::string_view setting, const T& requested,
                       const std::optional<T>& actual) {
  if (actual && *actual != requested) {
    throw Failure("the runtime uses {} {}, although {} was requested", setting, *actual, requested);
  }
}

void require_held(const TensorSpec& wanted, const std::vector<TensorSpec>& actual) {
  const auto held = std::ranges::find(actual, wanted.name, &TensorSpec::name);
  if (held == actual.end()) throw Failure("the runtime has no input '{}'", wanted.name);
  if (*held != wanted) {
    throw Failure("the runtime holds input '{}' as {} {}, although {} {} was requested",
                  wanted.name, dtype_name(held->dtype), format_shape(held->shape),
                  dtype_name(wanted.dtype), format_shape(wanted.shape));
  }
}

void require_as_requested(const RequestedSettings& requested, const EffectiveSettings& actual,
                          const std::vector<TensorSpec>& inputs) {
  require_in_effect("device", requested.device, actual.device);
  require_in_effect("precision", requested.precision, actual.precision);
  require_in_effect("a thread count of", requested.threads, actual.threads);
  for (const TensorSpec& input : inputs) require_held(input, actual.inputs);
}

// The options of a model that was compiled to another format were the compiler's.
RequestedSettings settings_for(const Subject& subject, const Method& method, int threads) {
  const bool are_options_spent =
      subject.compiled_with && subject.loadable.format != subject.model.format;
  const bool sizes_vary = subject.data && subject.data->sizes > 1;
  return {.model_path = subject.loadable.file.path,
          .model_precision = subject.loadable.precision,
          .device = subject.point.device,
          .precision = subject.precision(),
          .threads = threads,
          .options = are_options_spent ? decltype(subject.point.options){} : subject.point.options,
          .format = subject.loadable.format,
          .weights_path = subject.loadable.weights.path,
          .outputs = transformed(subject.outputs, &OutputPlan::name),
          .cache_key = subject.cache_key,
          .allow_software_device = method.allow_software_device,
          .sizes = subject.sizes,
          .signature = subject.model.signature,
          .may_fix_sizes = subject.sizes == "open" && !subject.point.sizes() && !sizes_vary &&
                           !subject.generation &&
                           !runtime_named(subject.point.runtime).fixes_sizes_in_file,
          .is_quantised = subject.quantised.has_value(),
          .float_precision = subject.point.float_precision(),
          .generation = subject.generation};
}

std::optional<std::string> calls_file_of(const Subject& subject) {
  return subject.data ? std::optional(subject.data->calls_file.path) : std::nullopt;
}

}  // namespace

RuntimeBuild open_runtime(Worker& worker, const Point& point, const Method& method) {
  RuntimeChoice choice{point.runtime, point.runtime_path};
  // The lease covers a launch: its load, a first block of two calls, a warm-up and its samples.
  if (is_over_rpc(point.target))
    choice.server = {point.target, 4 * method.timeout + 2 * method.budget, method.timeout};
  return worker.open(choice);
}

OpenWorker open_worker(const Launcher& launcher, const Point& point, const Method& method,
                       std::optional<int> core) {
  OpenWorker worker{launcher(method.timeout)};
  if (core) worker.process->confine_to({*core});
  worker.runtime = open_runtime(*worker.process, point, method);
  return worker;
}

Loading::Loading(const Subject& subject, const Method& method, int threads)
    : settings_(settings_for(subject, method, threads)),
      compile_timeout_(method.compile_timeout),
      calls_file_(calls_file_of(subject)) {
  for (std::size_t i = 0; i < subject.stages.size(); ++i) {
    const Subject& stage = subject.stages[i];
    const Point& point = stage.point;
    stages_.push_back(
        {subject.point.stages.at(i).name,
         subject.point.stages[i].calls,
         {point.runtime, point.runtime_path},
         settings_for(stage, method, point.threads.value_or(threads)),
         transformed(stage.inputs, [](const InputPlan& input) { return input.tensor.spec.name; }),
         calls_file_of(stage)});
  }
  for (const InputPlan& plan : subject.inputs) {
    InputRequest& input = inputs_.emplace_back(InputRequest{plan});
    if (plan.tensor.bytes.view().empty()) continue;
    input_files_.emplace_back().append(plan.tensor.bytes.view());
    input.file = input_files_.back().path();
    input.plan.tensor.bytes = {};
  }
}

bool Loading::vary_inputs(Worker& worker, std::uint64_t variant) const {
  std::vector<InputRequest> varied = inputs_;
  bool any = false;
  for (auto& [plan, file] : varied) {
    if (plan.fill == Fill::given) continue;
    plan.seed = Random(plan.seed, variant)();
    plan.patchy = plan.fill == Fill::unit || plan.quantisation || plan.steps_of ||
                  plan.high - plan.low == 255;
    any = true;
  }
  if (any) worker.make_inputs(varied);
  return any;
}

void Loading::clear_and_make_inputs(Worker& worker) const {
  worker.unload();
  worker.make_inputs(inputs_);
}

std::optional<Duration> Loading::compile(Worker& worker) const {
  clear_and_make_inputs(worker);
  return worker.compile(settings_, compile_timeout_);
}

void Loading::load_profiled(Worker& worker, bool with_graph) const {
  clear_and_make_inputs(worker);
  worker.load_profiled(settings_, with_graph);
}

LoadReport Loading::load(Worker& worker) const {
  clear_and_make_inputs(worker);
  if (!stages_.empty()) return load_pipeline(worker);
  LoadReport report = worker.load(settings_);
  require_as_requested(
      settings_, report.settings,
      transformed(inputs_, [](const InputRequest& input) { return input.plan.tensor.spec; }));
  if (calls_file_) worker.use_data(*calls_file_);
  return report;
}

// A setting of the whole counts as read back if it is so in every stage.
LoadReport Loading::load_pipeline(Worker& worker) const {
  LoadReport report = worker.load_pipeline(stages_);
  std::size_t next_input = 0;
  for (std::size_t i = 0; i < stages_.size(); ++i) try {
      std::vector<TensorSpec> inputs;
      for (const std::string& name : stages_[i].inputs)
        inputs.emplace_back(inputs_.at(next_input++).plan.tensor.spec).name = name;
      require_as_requested(stages_[i].settings, report.stages.at(i), inputs);
    } catch (const Failure& failure) {
      throw Failure("stage '{}': {}", stages_[i].name, failure.what());
    }
  const auto all_tell = [&](auto member) {
    return std::ranges::all_of(
        report.stages, [&](const EffectiveSettings& own) { return (own.*member).has_value(); });
  };
  if (all_tell(&EffectiveSettings::device)) report.settings.device = settings_.device;
  if (all_tell(&EffectiveSettings::precision)) report.settings.precision = settings_.precision;
  if (all_tell(&EffectiveSettings::threads)) report.settings.threads = settings_.threads;
  return report;
}

Block Loading::run_first(Worker& worker) const try {
  return worker.time_block({});
} catch (const WorkerCrashed&) {
  throw;
} catch (const ServerLost&) {
  throw;
} catch (const Failure& failure) {
  std::vector<std::string> generated;
  for (const InputRequest& input : inputs_) {
    if (input.plan.fill != Fill::given) generated.push_back(input.plan.tensor.spec.name);
  }
  if (generated.empty()) throw;
  throw Failure("{}; check the shapes, or replace the generated values of {} with --input",
                failure.what(), join(generated));
}

}  // namespace infermeter
