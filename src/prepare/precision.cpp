#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "model/onnx/rewriting/rewriting.hpp"
#include "prepare/steps.hpp"

namespace infermeter {
namespace {

const std::map<std::string, DType> convertible_types{
    {"fp32", DType::float32}, {"fp16", DType::float16}, {"bf16", DType::bfloat16}};

bool has_results_of(const Graph& graph, std::initializer_list<DType> types) {
  return std::ranges::any_of(graph.operators, [&](const Operator& node) {
    return !node.outputs.empty() && std::ranges::count(types, node.outputs[0].dtype) > 0;
  });
}

// A mixed model with only one floating type must have integers for its other one.
bool is_quantised(const Graph& graph) {
  if (has({"fp64", "fp32", "fp16", "bf16", "int32", "int64"}, graph.precision)) return false;
  if (!is_mixed(graph.precision)) return contains(graph.precision, "int");
  return !has_results_of(graph, {DType::float16, DType::bfloat16, DType::float64}) ||
         std::ranges::any_of(graph.operators, [](const Operator& node) {
           return node.conversion != Operator::Conversion::none || node.in_integers ||
                  contains(node.op, "Integer") || node.op.starts_with("QLinear");
         });
}

// Counts the operators that should run on integers. That leaves out a product of floating
// activations and quantised weights, and an operator that the file leaves in floating point.
std::map<std::string, int> meant_for_integers(const Graph& graph,
                                              const std::map<std::string, int>& in_float) {
  using enum Operator::Conversion;
  std::set<std::string> dequantised;
  std::map<std::string, int> all;
  std::map<std::string, int> counts;
  for (const Operator& node : graph.operators) {
    if (node.inputs.empty() || node.outputs.empty()) continue;
    const Port& result = node.outputs[0];
    if (node.conversion == dequantises || node.conversion == rounds)
      dequantised.insert(result.name);
    if (node.conversion != none) continue;
    ++all[node.op];
    if (dequantised.contains(node.inputs[0]) || (node.macs.value > 0 && is_integer(result.dtype)))
      ++counts[node.op];
  }
  for (const auto& [op, count] : in_float) counts[op] = std::min(counts[op], all[op] - count);
  std::erase_if(counts, [](const auto& each) { return each.second <= 0; });
  return counts;
}

}  // namespace

std::optional<QuantisedPart> quantised_part(const Subject& subject, const Graph& graph) {
  if (!is_quantised(graph)) return std::nullopt;
  QuantisedPart part{graph.precision,
                     meant_for_integers(graph, subject.model.float_operators.value_or(
                                                   std::map<std::string, int>{}))};
  const std::optional<std::string> asked = subject.point.float_precision();
  const bool has_halves = has_results_of(graph, {DType::float16, DType::bfloat16});
  if (asked && (asked != "fp32" || has_halves)) part.precision += "+" + *asked;
  return part;
}

Loadable at_precision(const Subject& subject, const ResolvedModel& resolved,
                      const RuntimeDeclaration& runtime) {
  const Loadable& given = subject.loadable;
  if (subject.precision() == given.precision) return given;
  const std::string wanted = subject.point.precision.value();
  const bool can_convert = given.format == "onnx" && convertible_types.contains(wanted) &&
                           given.precision != "fp64" &&
                           (subject.quantised || !contains(given.precision, "int"));
  // A switch can only narrow, so a runtime that converts for any device widens for all of them.
  const bool converts = has(runtime.converts_on, subject.point.device_kind()) ||
                        (wanted == "fp32" && !runtime.converts_on.empty());
  if (!can_convert || !converts) {
    if (!has(runtime.compiles, given.format)) return given;  // The backend switches, or refuses.
    throw Failure("{} cannot run this {} model at {}", runtime.name, given.precision, wanted);
  }
  Loadable converted{.file = Artefact::of(onnx_format::convert_precision(
                         given.file.path, resolved.graph, convertible_types.at(wanted))),
                     .format = given.format,
                     .precision = subject.precision()};
  // Without any product, a model's precision is that of its inputs, which conversion leaves alone.
  if (subject.quantised || resolved.graph.macs().value == 0) return converted;
  const std::string reached =
      read_model(converted.file.path).model->analyse(resolved.inputs, resolved.given).precision;
  if (reached != wanted) {
    throw Failure(
        "the model cannot be converted to {}: some of its convolutions or matrix products keep "
        "another type",
        wanted);
  }
  return converted;
}

}  // namespace infermeter
