#include <algorithm>
#include <set>

#include "model/inputs/axis_trace.hpp"
#include "prepare/inputs/input_plans.hpp"

namespace infermeter {
namespace {

std::vector<std::size_t> open_axes_of(const Port& port) {
  std::vector<std::size_t> axes;
  for (std::size_t axis = 0; port.dimensions && axis < port.dimensions->size(); ++axis) {
    if (!(*port.dimensions)[axis].size) axes.push_back(axis);
  }
  return axes;
}

// Where a length is open, an output's positions are among its open axes.
void keep_to_open_axes(Subject& subject, const Model& model) {
  const auto has_open_length = [](const Port& input) {
    const std::vector<std::size_t> axes = open_axes_of(input);
    return !axes.empty() && axes.back() > 0;
  };
  if (std::ranges::none_of(model.inputs(), has_open_length)) return;
  for (const Port& output : model.analyse(model.inputs(), {}).outputs) {
    const auto plan = std::ranges::find(subject.outputs, output.name, &OutputPlan::name);
    if (plan != subject.outputs.end() && output.dimensions)
      plan->position_axes = open_axes_of(output);
  }
}

// Returns the length of the inputs that are shaped as tokens or masks, if they all have one.
std::optional<std::int64_t> sequence_length(const std::vector<Port>& inputs) {
  std::set<std::int64_t> lengths;
  for (const Port& input : inputs) {
    const Shape shape = input.shape().value_or(Shape{});
    if (shape.size() > 1 && shape.back() > 1 &&
        element_count(shape) == shape.front() * shape.back())
      lengths.insert(shape.back());
  }
  return lengths.size() == 1 ? std::optional(*lengths.begin()) : std::nullopt;
}

std::vector<InputAxis> axes_of_length(const std::vector<Port>& inputs, std::int64_t length) {
  std::vector<InputAxis> axes;
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    const Shape shape = inputs[input].shape().value_or(Shape{});
    if (shape.size() < 2 || inputs[input].kind != "tensor") continue;
    const auto axis = std::find(shape.begin() + 1, shape.end(), length);
    if (axis != shape.end())
      axes.push_back({input, static_cast<std::size_t>(axis - shape.begin())});
  }
  return axes;
}

}  // namespace

void find_position_axes(Subject& subject, const Model& model, const ResolvedModel& resolved) {
  // Only given inputs have padding.
  if (subject.point.inputs.empty() && !subject.data) return;
  keep_to_open_axes(subject, model);
  const std::optional<std::int64_t> length = sequence_length(resolved.inputs);
  if (!length) return;
  const auto places =
      trace_positions(resolved.graph, resolved.inputs, axes_of_length(resolved.inputs, *length));
  for (OutputPlan& plan : subject.outputs) {
    const auto place = places.find(plan.name);
    if (place == places.end() || std::ranges::count(plan.shape.value_or(Shape{}), *length) == 0)
      continue;
    // A map of attention has its positions twice, and its open axes show both.
    if (!place->second || !plan.position_axes)
      plan.position_axes = place->second ? std::vector{*place->second} : std::vector<std::size_t>{};
  }
}

}  // namespace infermeter
