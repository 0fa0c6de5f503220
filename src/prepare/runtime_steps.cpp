#include <algorithm>

#include "base/digest.hpp"
#include "base/error.hpp"
#include "base/json.hpp"
#include "base/machine/device_kind.hpp"
#include "base/text.hpp"
#include "model/onnx/rewriting/rewriting.hpp"
#include "prepare/edge_tpu.hpp"
#include "prepare/steps.hpp"

namespace infermeter {
namespace {

// With only its weights quantised, a model multiplies in floating point.
bool multiplies_integers(const Subject& subject, const Graph& graph) {
  const auto quantises_inside = [](const Operator& node) {
    return node.op.starts_with("DynamicQuantize") || node.op == "QAttention";
  };
  return subject.quantised && (!subject.quantised->operators.empty() ||
                               std::ranges::any_of(graph.operators, quantises_inside));
}

void name_reference(Subject& subject, const Graph& graph) {
  const RuntimeDeclaration* runtime = default_runtime_for(subject.loadable.format);
  if (runtime == nullptr)
    throw Failure("no runtime of this build is the reference for {} files",
                  subject.loadable.format);
  const Point& point = subject.point;
  const bool is_compiled = has(runtime->compiles, subject.loadable.format) ||
                           runtime->compiled_format == subject.loadable.format;
  const auto is_the_models = [&](const auto& option) {
    return has(runtime->library_options, option.first);
  };
  const bool is_own = point.runtime == runtime->name && point.device == "cpu" && !is_compiled &&
                      std::ranges::all_of(point.options, is_the_models) &&
                      subject.precision() == subject.loadable.precision;
  if (is_own && !(runtime->overflow && multiplies_integers(subject, graph))) return;
  Reference& reference = subject.reference.emplace(
      Reference{.runtime = runtime->name, .loadable = subject.loadable, .is_own = is_own});
  if (graph.random_operator) reference.obstacle = *graph.random_operator + " draws random numbers";
  if (is_compiled) reference.obstacle = "no other runtime can run a compiled module";
}

std::string cache_key_of(const Subject& subject) {
  Json key{subject.model.digest, subject.precision(), subject.point.device, subject.point.options};
  for (const InputPlan& input : subject.inputs) key.push_back(input.tensor.spec);
  if (subject.model.signature) key.push_back(*subject.model.signature);
  if (subject.point.asks_for_int8() && subject.data) key.push_back(subject.data->digest);
  if (subject.sizes == "open") key.push_back(*subject.sizes);
  return digest_of({json_to_bytes(key)});
}

void require_possible_sizes(const Subject& subject, const RuntimeDeclaration& runtime) {
  if (subject.data && subject.data->sizes > 1 && subject.sizes != "open") {
    throw Failure(
        "the samples have {} sizes, and {} is told one when it loads the model: pad them to one, "
        "or keep the sizes open",
        subject.data->sizes, runtime.name);
  }
  if (subject.sizes == "open" && !has(runtime.keeps_sizes_open_on, subject.point.device_kind())) {
    throw Failure("{} must be told a model's sizes on {}: use --sizes fixed", runtime.name,
                  subject.point.device);
  }
}

// On a device that cannot keep sizes open, the backend itself tells the runtime.
bool needs_sizes_in_file(const Subject& subject, const RuntimeDeclaration& runtime) {
  if (subject.sizes != "fixed" || !runtime.fixes_sizes_in_file ||
      !has(runtime.keeps_sizes_open_on, subject.point.device_kind()))
    return false;
  if (subject.loadable.format == "onnx") return true;
  throw Failure("{} cannot fix the sizes of an .{} file: use --sizes open, or the ONNX file",
                runtime.name, subject.loadable.format);
}

void require_tensors(const Subject& subject, const RuntimeDeclaration& runtime) {
  for (const InputPlan& input : subject.inputs) {
    if (!input.tensor.spec.sequence || runtime.takes_sequences) continue;
    throw Failure("input '{}' is a sequence, and {} takes only tensors", input.tensor.spec.name,
                  runtime.name);
  }
}

}  // namespace

std::string sizing_of(const Point& point) {
  const bool can_keep_open =
      has(runtime_named(point.runtime).keeps_sizes_open_on, point.device_kind());
  return point.sizes().value_or(can_keep_open ? "open" : "fixed");
}

void apply_runtime_steps(Subject& subject, const ResolvedModel& resolved,
                         const CompileSettings& settings) try {
  const RuntimeDeclaration& runtime = runtime_named(subject.point.runtime);
  subject.quantised = quantised_part(subject, resolved.graph);
  name_reference(subject, resolved.graph);
  isolate_signature(subject);
  require_possible_sizes(subject, runtime);
  require_tensors(subject, runtime);
  subject.cache_key = cache_key_of(subject);
  subject.holds_device = has(runtime.exclusive_devices, subject.point.device_kind());
  const auto source = [&] { return at_precision(subject, resolved, runtime); };
  if (has(runtime.compiles, subject.loadable.format)) {
    compile(subject, source, runtime, settings);
  } else {
    Loadable& loadable = subject.loadable = source();
    if ((runtime.needs_plain_onnx && loadable.format == "onnx") ||
        needs_sizes_in_file(subject, runtime)) {
      loadable.file = Artefact::of(onnx_format::spelt_out(loadable.file.path, resolved.inputs));
    }
    if (subject.holds_device && kind_of_device(subject.point.device).is_on_usb)
      compile_for_edge_tpu(subject, resolved.graph, settings);
  }
} catch (const Failure& failure) {
  subject.error = one_line(failure.what());
}

Subject part_of(const Subject& whole, const std::string& own_precision, const ModelFile& model,
                const Artefact& file, std::vector<InputPlan> inputs,
                const CompileSettings& settings) {
  ResolvedModel resolved;
  for (const InputPlan& input : inputs) {
    const TensorSpec& spec = input.tensor.spec;
    resolved.inputs.emplace_back(Port{spec.name, spec.dtype}).set_shape(spec.shape);
    if (input.fill == Fill::given) resolved.given[spec.name] = input.tensor;
  }
  resolved.graph = model.model->analyse(resolved.inputs, resolved.given);
  Subject part{
      .point = whole.point,
      .model = {.format = model.format, .digest = digest_of({MappedFile(file.path).bytes()})},
      .loadable = {.file = file, .format = model.format, .precision = resolved.graph.precision},
      .inputs = std::move(inputs),
      .board = whole.board};
  // --precision is not about the operators that compute shapes, or in another type than a floating
  // model's. TF32 is set for a whole process, so every piece keeps it.
  const auto is_floating = [](const std::string& precision) {
    return has({"fp64", "fp32", "fp16", "bf16"}, precision);
  };
  const bool applies = is_floating(own_precision) ? resolved.graph.precision == own_precision
                                                  : is_floating(resolved.graph.precision);
  for (const char* key : {"data", "labels", "prompt", "generate"}) part.point.choices.erase(key);
  if ((!applies && part.point.precision != "tf32") || part.point.asks_for_int8())
    part.point.precision.reset();
  for (const Port& output : resolved.graph.outputs)
    part.outputs.push_back({output.name, output.shape(), output.quantisation});
  apply_runtime_steps(part, resolved, settings);
  part.reference.reset();
  return part;
}

}  // namespace infermeter
