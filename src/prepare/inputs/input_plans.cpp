#include "prepare/inputs/input_plans.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/random.hpp"
#include "base/text.hpp"
#include "model/inputs/deciding_inputs.hpp"
#include "model/inputs/legal_inputs.hpp"
#include "prepare/inputs/batch_axes.hpp"
#include "prepare/inputs/given_inputs.hpp"

namespace infermeter {
namespace {

// Inputs up to this size can be a shape, or a switch between branches.
constexpr std::int64_t setting_elements = 16;

InputPlan given_plan(const Point& point, const ResolvedModel& resolved, const Port& port) {
  return {.tensor = resolved.given.at(port.name),
          .source = "given: " + (point.inputs.contains(port.name) ? point.inputs.at(port.name)
                                                                  : point.data().value()),
          .quantisation = port.quantisation,
          .steps_of = has(resolved.given_as_steps, port.name) ? port.quantisation : std::nullopt};
}

// Also adds the values to `resolved.given` if they are a small constant.
InputPlan generated_plan(Subject& subject, ResolvedModel& resolved, const Port& port,
                         const DecidingInputs& deciding) {
  const TensorSpec spec = port.spec();
  const bool sets_sizes = deciding.of_sizes.contains(port.name);
  // The seed goes by position, so that two models with different input names get the same bytes.
  const auto [plan, is_guess, is_typical] =
      choose_legal_input(resolved.graph, spec, Random(subject.point.seed, subject.inputs.size())(),
                         port.quantisation, sets_sizes);
  if (plan.fill == Fill::integers && plan.low == plan.high &&
      element_count(spec.shape) <= setting_elements) {
    resolved.given[port.name] = make_input(plan);
  }
  const bool decides = (sets_sizes && !is_typical) || deciding.of_branches.contains(port.name);
  if (decides) {
    subject.guesses.push_back(
        fmt::format("--input {}={}", port.name, element_count(spec.shape) == 1 ? "VALUE" : "FILE"));
  }
  if (decides || is_guess) {
    warn(subject.warnings, "guessed_input",
         "Input '{0}' {1}, and had to be guessed ({2}). "
         "Give its real value with --input {0}=VALUE or a file.",
         port.name, sets_sizes ? "sets a size or a count" : "may decide the cost", plan.source);
  }
  return plan;
}

void warn_of_data_dependence(Subject& subject, const Graph& graph, const DecidingInputs& deciding) {
  const std::vector<std::string>& nodes = graph.data_dependent_operators;
  std::vector<std::string> generated;
  std::vector<std::string> sizing;
  for (const InputPlan& input : subject.inputs) {
    const std::string& name = input.tensor.spec.name;
    if (input.fill == Fill::given) continue;
    generated.push_back(name);
    if (deciding.of_outputs.contains(name)) sizing.push_back("'" + name + "'");
  }
  if (nodes.empty() || generated.empty()) return;
  warn(subject.warnings, "data_dependent",
       "The cost of {}{} depends on the data, so generated inputs may misstate it. "
       "{}Give typical data with --input {}=FILE.npy.",
       nodes.front(), nodes.size() > 1 ? fmt::format(" and {} more", nodes.size() - 1) : "",
       sizing.empty() ? "" : fmt::format("An output's size may follow from {}. ", join(sizing)),
       generated.size() == 1 ? generated[0] : "NAME");
}

// An open size may pass for the batch wrongly, as a waveform's unnamed length does.
void note_assumed_batch(Subject& subject, const ResolvedModel& resolved) {
  const Point& point = subject.point;
  if (resolved.batch_warning) subject.warnings.push_back(*resolved.batch_warning);
  if (resolved.size_guess) return subject.guesses.push_back(*resolved.size_guess);
  if (resolved.declared.empty() || point.batch || !point.shapes.empty() || !point.dims.empty())
    return;
  const Port& declared = resolved.declared[0];
  const InputPlan& first = subject.inputs[0];
  if (declared.shape() || declared.kind != "tensor" || first.fill != Fill::unit ||
      element_count(first.tensor.spec.shape) > 1)
    return;
  warn(subject.warnings, "assumed_batch",
       "The open size of input '{0}' was taken for the batch, which leaves one number. "
       "If it is a length, give it with --shape {0}=...",
       declared.name);
  if (std::ranges::none_of(declared.dimensions.value(), is_named_batch))
    subject.guesses.push_back(fmt::format("--shape {}=SHAPE", declared.name));
}

void note_assumed_lengths(Subject& subject, const ResolvedModel& resolved) {
  for (const Port& port : resolved.inputs) {
    const auto file = subject.point.inputs.find(port.name);
    if (port.kind != "sequence" || subject.point.shapes.contains(port.name) ||
        (file != subject.point.inputs.end() && !parse_literal(file->second)))
      continue;
    const Shape stack = port.shape().value();
    std::string flag = fmt::format("--shape {}=N", port.name);
    if (stack.size() > 1) flag += "x" + format_shape({stack.begin() + 1, stack.end()});
    subject.guesses.push_back(flag);
    warn(subject.warnings, "guessed_input",
         "Input '{}' is a sequence, and was given one tensor. Give its length with {}.", port.name,
         flag);
  }
}

}  // namespace

void plan_inputs(Subject& subject, ResolvedModel& resolved, const Model& model) {
  const DecidingInputs deciding = deciding_inputs(resolved.graph, resolved.inputs);
  const std::size_t known_values = resolved.given.size();
  const std::size_t warnings = subject.warnings.size();
  for (const Port& port : resolved.inputs) {
    subject.inputs.push_back(resolved.given.contains(port.name)
                                 ? given_plan(subject.point, resolved, port)
                                 : generated_plan(subject, resolved, port, deciding));
  }
  const bool guessed = subject.warnings.size() > warnings;
  if (!guessed) warn_of_data_dependence(subject, resolved.graph, deciding);
  // The costs are those of the branches that the chosen values take.
  if (resolved.given.size() > known_values)
    resolved.graph = model.analyse(resolved.inputs, resolved.given);
  // A guess has its own warning, which need not be repeated for the branches that it decides.
  if (guessed) warn_of_data_dependence(subject, resolved.graph, deciding);
  note_assumed_batch(subject, resolved);
  note_assumed_lengths(subject, resolved);
}

}  // namespace infermeter
