#include "model/inputs/axis_trace.hpp"

#include <unordered_map>

#include <fmt/core.h>

#include "base/text.hpp"
#include "model/inputs/axis_rules.hpp"

namespace infermeter {
namespace {

using axis_rules::Trail;
using Trails = std::unordered_map<std::string, axis_rules::Operand>;

Trails foreign_trails(const std::vector<Port>& inputs) {
  Trails trails;
  for (const Port& input : inputs)
    trails[input.name] = {{Trail::Kind::foreign}, input.shape(), input.dtype};
  return trails;
}

Trails trails_of_inputs(const std::vector<Port>& inputs, const std::vector<InputAxis>& axes) {
  const auto dimension = [&](const InputAxis& at) {
    return inputs[at.input].dimensions.value()[at.axis];
  };
  const Dimension first = dimension(axes.front());
  Trails trails = foreign_trails(inputs);
  for (const InputAxis& at : axes) {
    axis_rules::Operand& operand = trails[inputs[at.input].name];
    if (operand.trail.kind == Trail::Kind::placed) continue;
    const bool shares_name = !first.name.empty() && dimension(at).name == first.name;
    const bool is_table = operand.shape && operand.shape->size() == 2;
    const bool is_tied =
        &at == &axes.front() || ((shares_name || is_table) && dimension(at).size == first.size);
    // A table or list of another length has entries of its own, as a graph's edges are.
    if (operand.shape && operand.shape->size() <= 2 && dimension(at).size != first.size) continue;
    operand.trail = is_tied && operand.shape && inputs[at.input].kind == "tensor"
                        ? Trail{Trail::Kind::placed, static_cast<std::int64_t>(at.axis)}
                        : Trail{Trail::Kind::lost};
  }
  return trails;
}

void follow_operators(const Graph& graph, Trails& trails, std::int64_t entries,
                      axis_rules::Entries meaning) {
  for (const Operator& node : graph.operators) {
    std::vector<axis_rules::Operand> operands;
    for (const auto* names : {&node.inputs, &node.captures}) {
      for (const std::string& name : *names) operands.push_back(trails[name]);
    }
    for (const Port& output : node.outputs) {
      trails[output.name] = {axis_rules::trail_of(output, node, operands, entries, meaning),
                             output.shape(), output.dtype};
    }
  }
}

AxisFate fate_at(const Port& output, const axis_rules::Operand& end, const Dimension& axis,
                 bool sizes_follow_data) {
  const std::int64_t entries = axis.size.value();
  using enum AxisFate::Kind;
  const Trail& trail = end.trail;
  if (trail.kind == Trail::Kind::mixed) {
    return {trail.was_folded ? folded : mixed,
            fmt::format("{} '{}' mixes them", trail.mixer->op, trail.mixer->name)};
  }
  AxisFate joined{folded, fmt::format("output '{}' ({}) does not keep them apart", output.name,
                                      output.describe_shape())};
  if (trail.kind == Trail::Kind::placed) {
    // The samples' rows may lie end to end, as a detector's boxes do. A flat list is
    // one signal, unless the file says that it comes from a batch.
    const Shape& shape = end.shape.value();
    const bool are_rows =
        trail.axis == 0 && (shape.size() > 1 || contains(lower_case(axis.name), "batch"));
    return are_rows || shape[trail.axis] == entries ? AxisFate{kept} : joined;
  }
  const bool has_room = !end.shape || sizes_follow_data || element_count(*end.shape) % entries == 0;
  return trail.kind == Trail::Kind::lost && has_room ? AxisFate{unknown} : joined;
}

}  // namespace

AxisFate trace_axis(const Graph& graph, const std::vector<Port>& inputs,
                    const std::vector<InputAxis>& axes) {
  const Dimension& axis = inputs[axes[0].input].dimensions.value()[axes[0].axis];
  Trails trails = trails_of_inputs(inputs, axes);
  follow_operators(graph, trails, axis.size.value(), axis_rules::Entries::samples);
  // One output that keeps the entries is enough, unless another mixes them. A loss does not count.
  const Port& first = inputs[axes[0].input];
  const bool is_signal =
      first.dimensions.value().size() == 1 && element_kind(first.dtype) == ElementKind::floating;
  std::optional<AxisFate> best;
  for (const Port& output : graph.outputs) {
    const axis_rules::Operand& end = trails[output.name];
    if (end.trail.kind == Trail::Kind::none) continue;
    AxisFate fate = fate_at(output, end, axis, !graph.data_dependent_operators.empty());
    // Bare numbers that the graph gives a batch axis of their own are one signal.
    if (is_signal && end.trail.axis > 0 && end.shape && end.shape->front() == 1)
      fate = {AxisFate::Kind::folded, fmt::format("output '{}' has them in one row", output.name)};
    const bool is_one_number = end.shape && element_count(*end.shape) == 1;
    if (end.trail.kind == Trail::Kind::mixed && !is_one_number) return fate;
    if (!best || fate.kind < best->kind) best = std::move(fate);
  }
  return best.value_or(AxisFate{});
}

std::map<std::string, std::optional<std::size_t>> trace_positions(
    const Graph& graph, const std::vector<Port>& inputs, const std::vector<InputAxis>& axes) {
  if (axes.empty()) return {};
  Trails trails = foreign_trails(inputs);
  for (const auto& [input, axis] : axes)
    trails[inputs[input].name].trail = {Trail::Kind::placed, static_cast<std::int64_t>(axis)};
  follow_operators(graph, trails, inputs[axes[0].input].shape().value()[axes[0].axis],
                   axis_rules::Entries::positions);
  std::map<std::string, std::optional<std::size_t>> places;
  for (const Port& output : graph.outputs) {
    const Trail& trail = trails[output.name].trail;
    if (trail.kind == Trail::Kind::placed) places[output.name] = trail.axis;
    if (trail.kind == Trail::Kind::mixed) places[output.name] = std::nullopt;
  }
  return places;
}

}  // namespace infermeter
