#include "prepare/runtime_steps.hpp"

#include "base/digest.hpp"
#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "model/onnx/conversion.hpp"
#include "prepare/edge_tpu.hpp"
#include "prepare/signature.hpp"

namespace infermeter {
namespace {

void name_reference(Subject& subject, const Graph& graph) {
  const RuntimeDeclaration* runtime = default_runtime_for(subject.loadable.format);
  if (runtime == nullptr)
    throw Failure("no runtime of this build is the reference for {} files",
                  subject.loadable.format);
  const Point& point = subject.point;
  const bool is_compiled = has(runtime->compiles, subject.loadable.format) ||
                           runtime->compiled_format == subject.loadable.format;
  if (point.runtime == runtime->name && point.device == "cpu" && point.options.empty() &&
      !is_compiled && subject.precision() == subject.loadable.precision)
    return;
  Reference& reference = subject.reference.emplace(Reference{runtime->name, subject.loadable});
  if (graph.random_operator) reference.obstacle = *graph.random_operator + " draws random numbers";
  if (is_compiled) reference.obstacle = "no other runtime can run a compiled module";
}

std::string cache_key_of(const Subject& subject) {
  Json key{subject.model.digest, subject.precision(), subject.point.device, subject.point.options};
  for (const InputPlan& input : subject.inputs) key.push_back(input.tensor.spec);
  if (subject.model.signature) key.push_back(*subject.model.signature);
  return digest_of({json_to_bytes(key)});
}

Loadable at_precision(const Subject& subject, const ResolvedModel& resolved,
                      const RuntimeDeclaration& runtime) {
  static const std::map<std::string, DType> types{
      {"fp32", DType::float32}, {"fp16", DType::float16}, {"bf16", DType::bfloat16}};
  const Loadable& given = subject.loadable;
  const std::string wanted = subject.precision();
  if (wanted == given.precision) return given;
  const bool can_convert =
      given.format == "onnx" && types.contains(given.precision) && types.contains(wanted);
  const bool compiles = has(runtime.compiles, given.format);
  if (!can_convert || !has(runtime.converts_on, split(subject.point.device, ':').front())) {
    if (!compiles) return given;  // The backend has a switch for it, or refuses.
    throw Failure("{} cannot run this {} model at {}", runtime.name, given.precision, wanted);
  }
  Loadable converted{.file = Artefact::of(onnx_format::convert_precision(
                         given.file.path, types.at(given.precision), types.at(wanted))),
                     .format = given.format};
  converted.precision =
      read_model(converted.file.path).model->analyse(resolved.inputs, resolved.given).precision;
  // Without any product, a model's precision is that of its inputs, which conversion leaves alone.
  if (resolved.graph.macs().value == 0) converted.precision = wanted;
  if (converted.precision != wanted) {
    throw Failure(
        "the model cannot be converted to {}: some of its convolutions or matrix products stay in "
        "{}",
        wanted, given.precision);
  }
  return converted;
}

}  // namespace

void apply_runtime_steps(Subject& subject, const ResolvedModel& resolved,
                         const CompileSettings& settings) try {
  const RuntimeDeclaration& runtime = runtime_named(subject.point.runtime);
  name_reference(subject, resolved.graph);
  isolate_signature(subject);
  subject.cache_key = cache_key_of(subject);
  const std::string device_kind = split(subject.point.device, ':').front();
  subject.holds_device = has(runtime.exclusive_devices, device_kind);
  const auto source = [&] { return at_precision(subject, resolved, runtime); };
  if (has(runtime.compiles, subject.loadable.format)) {
    compile(subject, source, runtime, settings);
  } else {
    Loadable& loadable = subject.loadable = source();
    if (runtime.needs_plain_onnx && loadable.format == "onnx") {
      loadable.file = Artefact::of(onnx_format::spelt_out(loadable.file.path, resolved.inputs));
    }
    if (subject.holds_device && device_kind == "edgetpu")
      compile_for_edge_tpu(subject, resolved.graph, settings);
  }
} catch (const Failure& failure) {
  subject.error = one_line(failure.what());
}

}  // namespace infermeter
