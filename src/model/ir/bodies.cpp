// These rules say how values enter and leave the bodies of If, Loop and TensorIterator.

#include <algorithm>

#include "base/error.hpp"
#include "model/ir/values.hpp"
#include "model/shapes/shape_rules.hpp"

namespace infermeter::ir_format {
namespace {

using View = const LayerView&;

const Value& result_at(const Body& body, const Values& values, std::size_t position) {
  const auto [layer, output] = body.layers.in_order[position].inputs.at(0);
  return values[layer][output];
}

std::int64_t count_trips(View view, const Body& body, const Values& values) {
  // A size that changes from trip to trip changes their cost.
  for (const auto& [parameter, result] : body.carried) {
    if (values[parameter].at(0).port.shape() != result_at(body, values, result).port.shape())
      throw std::out_of_range("a carried tensor grows");
  }
  std::optional<std::int64_t> trips;
  if (view.layer.type == "Loop") {
    if (view.integers(1).at(0) == 0) return 0;
    if (result_at(body, values, body.condition.value()).integers != Shape{1})
      throw std::out_of_range("the body may end the loop");
    if (view.integers(0).at(0) >= 0) trips = view.integers(0)[0];
  }
  for (const Body::Link& link : body.inputs) {
    if (!link.axis) continue;
    if (!link.is_whole) throw std::out_of_range("only some parts are taken");
    const Shape shape = view.shape(link.slot);
    const std::int64_t parts = shape[axis_of(*link.axis, shape.size())] / link.part_size;
    trips = std::min(trips.value_or(parts), parts);
  }
  return trips.value();
}

}  // namespace

Values first_values(View view, const Body& body) {
  Values values(body.layers.in_order.size());
  for (const std::size_t position : body.layers.parameters) {
    for (const Port& port : body.layers.in_order[position].outputs)
      values[position].push_back({port});
  }
  for (const Body::Link& link : body.inputs) {
    if (link.slot >= view.inputs.size() || values[link.layer].empty())
      throw BadInput("it is damaged: {} feeds its body from a port that it lacks",
                     view.layer.describe());
    Value& value = values[link.layer][0];
    const Value& outer = view.input(link.slot);
    const std::string name = value.port.name;
    const bool changes = link.axis || body.carried.contains(link.layer);
    value = changes ? Value{.port = outer.port, .is_stale = outer.is_stale} : outer;
    value.port.name = name;
    if (!link.axis || !value.port.dimensions) continue;
    std::vector<Dimension>& dimensions = *value.port.dimensions;
    dimensions[axis_of(*link.axis, dimensions.size())] = {
        std::max<std::int64_t>(link.part_size, 0)};
  }
  return values;
}

std::optional<std::int64_t> count_passes(View view, const Body& body, const Values& values) try {
  if (view.layer.type != "If") return count_trips(view, body, values);
  const bool is_first = &body == &view.layer.bodies.front();
  return (view.integers(0).at(0) != 0) == is_first ? 1 : 0;
} catch (const std::exception&) {
  return std::nullopt;
}

void take_results(const Body& body, const Values& values, std::int64_t passes,
                  std::vector<Value>& outputs) {
  for (const Body::Link& link : body.outputs) {
    if (link.slot >= outputs.size() || body.layers.in_order[link.layer].inputs.empty()) continue;
    std::optional<Shape> shape = result_at(body, values, link.layer).port.shape();
    if (!shape) continue;
    if (link.axis) {
      std::int64_t& size = (*shape)[axis_of(*link.axis, shape->size())];
      size = saturating_product(size, passes);
    }
    outputs[link.slot].port.set_shape(*shape);
  }
}

}  // namespace infermeter::ir_format
