#include "prepare/preparer.hpp"

#include <algorithm>

#include "base/digest.hpp"
#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/tensors/elements.hpp"
#include "base/text.hpp"
#include "model/float_operators.hpp"
#include "networks/networks.hpp"
#include "networks/to_onnx.hpp"
#include "prepare/generation/generation.hpp"
#include "prepare/generation/prompt.hpp"
#include "prepare/inputs/input_plans.hpp"
#include "prepare/inputs/input_shapes.hpp"
#include "prepare/pipeline.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter {
namespace {

void warn_of_subnormals(Subject& subject, std::int64_t in_weights) {
  std::int64_t in_inputs = 0;
  for (const InputPlan& input : subject.inputs) {
    in_inputs += count_subnormals(input.tensor.spec.dtype, input.tensor.bytes.view());
  }
  for (const auto& [count, what] : {std::pair{in_weights, "weights"}, {in_inputs, "inputs"}}) {
    if (count == 0) continue;
    subject.warnings.push_back(
        {fmt::format("subnormal_{}", what),
         fmt::format("{} values in the {} are subnormal, which makes some CPUs many times slower. "
                     "Set them to zero.",
                     count, what)});
  }
}

void warn_of_listed_weights(Subject& subject, const Model& model) {
  const std::int64_t weights = weights_listed_as_inputs(model, subject.point);
  const RuntimeDeclaration* feeding = default_runtime_for(subject.model.format);
  if (weights == 0 || feeding == nullptr || feeding->name != subject.point.runtime) return;
  warn(subject.warnings, "weights_as_inputs",
       "The file lists {} of its weights as inputs too, which stops the runtime from "
       "folding and packing them. Remove them from the graph's inputs, or export with "
       "keep_initializers_as_inputs=False.",
       weights);
}

void plan_edges(Subject& subject, ResolvedModel& resolved, const Model& model) {
  subject.generation = resolved.generation;
  if (const auto& plan = subject.generation) {
    subject.inputs = {plan_prompt(subject.point, *plan)};
    subject.outputs = {{logits_output, Shape{plan->batch, plan->vocabulary}}};
    return;
  }
  plan_inputs(subject, resolved, model);
  for (const Port& output : resolved.graph.outputs)
    subject.outputs.push_back({output.name, output.shape(), output.quantisation});
}

// The digest of a model with generated weights covers those weights.
void add_weights(Subject& subject, const ModelSource& source, const ResolvedModel& resolved) {
  Loadable& loadable = subject.loadable;
  std::optional<MappedFile> weights;
  if (source.blueprint) {
    loadable.file = Artefact::of(networks::serialise(*source.blueprint, subject.point.seed));
  } else if (auto generated = source.model->generate_weights(resolved.inputs, subject.point.seed)) {
    loadable.weights = Artefact::of(std::move(*generated));
    weights.emplace(loadable.weights.path);
  } else {
    return;
  }
  const MappedFile file(loadable.file.path);
  const std::string_view more = weights ? weights->bytes() : "";
  subject.model.digest = digest_of({file.bytes(), more});
  subject.model.size_bytes = std::ssize(file.bytes()) + std::ssize(more);
}

}  // namespace

const PackedData* Preparer::data_for(const Model& model, const Point& point,
                                     const Platform& target) {
  if (!point.data()) return nullptr;
  const std::string key = packing_key(model, point);
  if (!data_.contains(key)) {
    compiling_.on_progress(0, "reading " + point.data().value());
    data_.emplace(key, pack_data(model, point, memory_to_fit(target)));
  }
  return &data_.at(key);
}

Subject Preparer::describe(const ModelSource& source, const Point& point, const Platform& target,
                           ResolvedModel& resolved) {
  const PackedData* data = point.generates() ? nullptr : data_for(*source.model, point, target);
  resolved = point.generates() ? resolve_generation(source, point, memory_to_fit(target))
                               : resolve(*source.model, point, memory_to_fit(target),
                                         data != nullptr ? data->typical : GivenInputs{});
  require_runnable(resolved.inputs);
  resolved.require_work();
  Subject subject{.point = point,
                  .model = source.identity,
                  .loadable = source.loadable,
                  .batch = resolved.batch};
  if (data != nullptr) subject.data = plan_for(*data, resolved);
  if (point.target != "local") subject.board = target;
  subject.has_open_sizes = std::ranges::any_of(
      resolved.declared, [](const Port& port) { return port.kind == "tensor" && !port.shape(); });
  // A built-in network is made for its batch, and has no arithmetic on sizes that could be folded.
  if (subject.has_open_sizes && (point.sizes() || !source.blueprint) && !point.runtime.empty())
    subject.sizes = sizing_of(point);
  plan_edges(subject, resolved, *source.model);
  warn_of_subnormals(subject, source.subnormal_weights);
  warn_of_listed_weights(subject, *source.model);

  const auto figure = [&](const std::string& field, const Count& count) {
    if (!count.value) subject.missing[field] = count.why_unknown;
    return count.value;
  };
  subject.warnings.insert(subject.warnings.end(), source.warnings.begin(), source.warnings.end());
  const std::string& precision = subject.loadable.precision = resolved.graph.precision;
  if (contains(precision, "int") || is_mixed(precision)) {
    const auto [counts, why_unknown] = float_operators(resolved.graph);
    subject.model.float_operators = counts;
    if (!counts) subject.missing["model.float_operators"] = why_unknown;
  }
  subject.model.parameters = figure("model.parameters", resolved.graph.parameters());
  subject.model.macs = figure("model.macs", resolved.per_sample(resolved.graph.macs()));
  return subject;
}

ModelSource Preparer::source(const Point& point) {
  const std::pair key{point.model, point.signature()};
  if (const auto known = files_.find(key); known != files_.end()) return known->second;
  if (is_pipeline(point)) {
    const auto of_stage = [&](const Stage& stage) { return source(stage.point); };
    return files_[key] = source_of_pipeline(point, transformed(point.stages, of_stage));
  }
  ModelSource source = open_model(point.model, point.signature());
  // Built-in networks are quick to make again, and too many to keep.
  if (!source.blueprint) files_[key] = source;
  return source;
}

bool Preparer::is_light(const Point& point) {
  return !is_pipeline(point) && point.inputs.empty() && !point.data() && !point.precision &&
         runtime_named(point.runtime).compiles.empty() &&
         !networks::expand_name(point.model).empty() && networks::architecture_of(point.model);
}

void Preparer::require_unchanged(const Point& point) const {
  for (const Stage& stage : point.stages) require_unchanged(stage.point);
  std::vector<FileStamp> stamps;
  if (const auto file = files_.find({point.model, point.signature()}); file != files_.end())
    stamps = file->second.stamps;
  for (const auto& [name, file] : point.inputs) {
    if (input_files_.contains(file)) stamps.push_back(input_files_.at(file));
  }
  for (const FileStamp& stamp : stamps) {
    if (!stamp.still_holds())
      throw BadInput("{} was changed after it was read", stamp.path.string());
  }
}

Subject Preparer::of_stages(const Point& pipeline, const Platform& target, Step step) {
  const auto of_stage = [&](const Stage& stage) {
    return naming(fmt::format("{}, stage '{}'", pipeline.model, stage.name),
                  [&] { return (this->*step)(stage.point, target); });
  };
  return assemble_pipeline(pipeline, source(pipeline).identity,
                           transformed(pipeline.stages, of_stage));
}

Subject Preparer::check(const Point& point, const Platform& target) {
  if (is_pipeline(point)) return of_stages(point, target, &Preparer::check);
  const ModelSource opened = source(point);
  for (const auto& [name, file] : point.inputs) {
    if (std::filesystem::is_regular_file(file))
      input_files_.try_emplace(file, MappedFile(file).stamp());
  }
  ResolvedModel resolved;
  return naming(point.model, [&] {
    Subject subject = describe(opened, point, target, resolved);
    if (is_to_be_quantised(subject)) require_quantisable(subject);
    return subject;
  });
}

// The record keeps the given model's name and digest, as at any other precision.
Subject Preparer::describe_whole(ModelSource& source, const Point& point, const Platform& target,
                                 ResolvedModel& resolved) {
  Subject given = describe(source, point, target, resolved);
  add_weights(given, source, resolved);
  if (!is_to_be_quantised(given)) return given;
  try {
    const Artefact file = quantise(given, compiling_);
    const ModelFile quantised = read_model(file.path);
    source = {.model = quantised.model,
              .identity = given.model,
              .loadable = {file, {}, quantised.format}};
    source.identity.size_bytes = quantised.size_bytes;
    Subject subject = describe(source, point, target, resolved);
    if (!quantised_part(subject, resolved.graph))
      throw Failure(
          "the quantiser has left every convolution and matrix product in floating point");
    subject.compile_ms = given.compile_ms;
    if (!given.compile_ms) subject.missing["compile_ms"] = given.missing.at("compile_ms");
    return subject;
  } catch (const Failure& failure) {
    given.error = one_line(failure.what());
    return given;
  }
}

ResolvedModel Preparer::outline(const Point& point, const Platform& target) {
  ResolvedModel resolved;
  ModelSource opened = source(point);
  naming(point.model, [&] {
    point.asks_for_int8() ? describe_whole(opened, point, target, resolved)
                          : describe(opened, point, target, resolved);
  });
  return resolved;
}

Subject Preparer::prepare(const Point& point, const Platform& target) {
  if (is_pipeline(point)) return of_stages(point, target, &Preparer::prepare);
  ModelSource opened = source(point);
  return naming(point.model, [&] {
    ResolvedModel resolved;
    Subject subject = describe_whole(opened, point, target, resolved);
    if (subject.error) return subject;
    if (!subject.generation) find_position_axes(subject, *opened.model, resolved);
    drop_replaced_defaults(subject, *opened.model, resolved);
    CompileSettings settings = compiling_;
    settings.cores = target.affinity;
    apply_runtime_steps(subject, resolved, settings);
    follow_data_links(subject, opened);
    return subject;
  });
}

}  // namespace infermeter
