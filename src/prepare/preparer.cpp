#include "prepare/preparer.hpp"

#include <algorithm>

#include "base/digest.hpp"
#include "base/elements.hpp"
#include "base/error.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "model/float_operators.hpp"
#include "model/legal_inputs.hpp"
#include "networks/networks.hpp"
#include "networks/to_onnx.hpp"
#include "prepare/input_shapes.hpp"
#include "prepare/resolved_model.hpp"
#include "prepare/runtime_steps.hpp"

namespace infermeter {
namespace {

// Inputs up to this size can be a shape, or a switch between branches.
constexpr std::int64_t setting_elements = 16;

// Also adds to `resolved.given` the small constants that were chosen.
void plan_inputs(Subject& subject, ResolvedModel& resolved) {
  for (const Port& port : resolved.inputs) {
    if (resolved.given.contains(port.name)) {
      subject.inputs.push_back(
          {.tensor = resolved.given.at(port.name),
           .source = "given: " + subject.point.inputs.at(port.name),
           .quantisation = port.quantisation,
           .steps_of = has(resolved.given_as_steps, port.name) ? port.quantisation : std::nullopt});
      continue;
    }
    // Seeded by position, so that two models with different input names get the same bytes.
    const TensorSpec spec{port.name, port.dtype, port.shape().value()};
    const auto [plan, guess] =
        choose_legal_input(resolved.graph, spec,
                           Random(subject.point.seed, subject.inputs.size())(), port.quantisation);
    subject.inputs.push_back(plan);
    if (plan.fill == Fill::integers && plan.low == plan.high &&
        element_count(spec.shape) <= setting_elements) {
      resolved.given[port.name] = make_input(plan);
    }
    if (!guess.empty()) {
      subject.warnings.push_back(
          {"guessed_input",
           fmt::format("Input '{0}' may decide the cost, and had to be guessed ({1}). "
                       "Give its real value with --input {0}=VALUE or a file.",
                       port.name, guess)});
    }
  }
}

void warn_of_data_dependence(Subject& subject, const Graph& graph) {
  const std::vector<std::string>& nodes = graph.data_dependent_operators;
  const auto is_given = [](const InputPlan& input) { return input.fill == Fill::given; };
  if (nodes.empty() || std::ranges::all_of(subject.inputs, is_given)) return;
  subject.warnings.push_back(
      {"data_dependent",
       fmt::format("The cost of {}{} depends on the data, so generated inputs may misstate it. "
                   "Give typical data with --input NAME=FILE.npy.",
                   nodes.front(),
                   nodes.size() > 1 ? fmt::format(" and {} more", nodes.size() - 1) : "")});
}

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

// As with a waveform whose length has no name.
void warn_of_assumed_batch(Subject& subject, const std::vector<Port>& declared) {
  const Point& point = subject.point;
  if (declared.empty() || declared[0].shape() || point.batch || !point.shapes.empty() ||
      !point.dims.empty())
    return;
  const InputPlan& first = subject.inputs[0];
  if (first.fill != Fill::unit || element_count(first.tensor.spec.shape) > 1) return;
  subject.warnings.push_back(
      {"assumed_batch",
       fmt::format("The open size of input '{0}' was taken for the batch, which leaves one number. "
                   "If it is a length, give it with --shape {0}=...",
                   declared[0].name)});
}

Subject describe(const ModelSource& source, const Point& point, const Platform& target,
                 ResolvedModel& resolved) {
  resolved = resolve(*source.model, point, memory_to_fit(target));
  require_runnable(resolved.inputs);
  Subject subject{.point = point,
                  .model = source.identity,
                  .loadable = source.loadable,
                  .batch = resolved.batch};
  if (point.target != "local") subject.board = target;
  const std::size_t known_values = resolved.given.size();
  plan_inputs(subject, resolved);
  const bool guessed = !subject.warnings.empty();
  if (!guessed) warn_of_data_dependence(subject, resolved.graph);
  // The costs are those of the branches that the chosen values take.
  if (resolved.given.size() > known_values) {
    resolved.graph = source.model->analyse(resolved.inputs, resolved.given);
  }
  // A guess has its own warning, which need not be repeated for the branches that it decides.
  if (guessed) warn_of_data_dependence(subject, resolved.graph);
  warn_of_subnormals(subject, source.subnormal_weights);
  warn_of_assumed_batch(subject, source.model->inputs());

  const auto figure = [&](const std::string& field, const Count& count) {
    if (!count.value) subject.missing[field] = count.why_unknown;
    return count.value;
  };
  subject.warnings.insert(subject.warnings.end(), source.warnings.begin(), source.warnings.end());
  for (const Port& output : resolved.graph.outputs)
    subject.outputs.push_back({output.name, output.shape(), output.quantisation});
  const std::string& precision = subject.loadable.precision = resolved.graph.precision;
  if (contains(precision, "int") || precision == "mixed")
    subject.model.float_operators = float_operators(resolved.graph);
  subject.model.parameters = figure("model.parameters", resolved.graph.parameters());
  subject.model.macs = figure("model.macs", resolved.per_sample(resolved.graph.macs()));
  return subject;
}

// The digest of a model with generated weights covers those.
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

ModelSource Preparer::source(const Point& point) {
  const std::pair key{point.model, point.signature};
  if (const auto known = files_.find(key); known != files_.end()) return known->second;
  ModelSource source = open_model(point.model, point.signature);
  // Built-in networks are quick to make again, and too many to keep.
  if (!source.blueprint) files_[key] = source;
  return source;
}

bool Preparer::is_light(const Point& point) {
  return point.inputs.empty() && !point.precision &&
         runtime_named(point.runtime).compiles.empty() &&
         !networks::expand_name(point.model).empty() && networks::architecture_of(point.model);
}

void Preparer::require_unchanged(const Point& point) const {
  std::vector<FileStamp> stamps;
  if (const auto file = files_.find({point.model, point.signature}); file != files_.end())
    stamps = file->second.stamps;
  for (const auto& [name, file] : point.inputs) {
    if (input_files_.contains(file)) stamps.push_back(input_files_.at(file));
  }
  for (const FileStamp& stamp : stamps) {
    if (!stamp.still_holds())
      throw BadInput("{} was changed after it was read", stamp.path.string());
  }
}

Subject Preparer::check(const Point& point, const Platform& target) {
  const ModelSource opened = source(point);
  for (const auto& [name, file] : point.inputs) {
    if (std::filesystem::is_regular_file(file))
      input_files_.try_emplace(file, MappedFile(file).stamp());
  }
  ResolvedModel resolved;
  return naming(point.model, [&] { return describe(opened, point, target, resolved); });
}

ResolvedModel Preparer::outline(const Point& point, const Platform& target) {
  ResolvedModel resolved;
  naming(point.model, [&] { describe(source(point), point, target, resolved); });
  return resolved;
}

Subject Preparer::prepare(const Point& point, const Platform& target) {
  const ModelSource opened = source(point);
  return naming(point.model, [&] {
    ResolvedModel resolved;
    Subject subject = describe(opened, point, target, resolved);
    add_weights(subject, opened, resolved);
    apply_runtime_steps(subject, resolved, compiling_);
    return subject;
  });
}

}  // namespace infermeter
