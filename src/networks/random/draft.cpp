#include "networks/random/draft.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include <fmt/core.h>

#include "base/lists.hpp"
#include "base/text.hpp"

namespace infermeter::networks::random {

Draft::Draft(std::string name, std::uint64_t seed) : random_(seed) {
  using enum Style::Activation;
  using enum Style::Norm;
  network_.blueprint.name = std::move(name);
  network_.blueprint.opset = pick({13, 13, 17, 20});
  style_ = {
      chance(0.55) ? relu : pick({relu6, relu6, leaky, prelu, hard_swish, swish, gelu, other}),
      chance(0.04) ? instance : pick({batch, batch, batch, folded, folded, added_bias}),
      pick<std::int64_t>({32, 16, 16, 16, 8, 8, 8, 4, 1}),
      chance(0.4),
      chance(0.12),
      chance(0.35)};
}

std::int64_t Draft::between(std::int64_t low, std::int64_t high) {
  const double factor = static_cast<double>(high + 1) / static_cast<double>(low);
  const double drawn = static_cast<double>(low) * std::pow(factor, random_.uniform());
  return std::clamp(static_cast<std::int64_t>(drawn), low, high);
}

std::int64_t Draft::rounded(std::int64_t channels) const {
  const auto half =
      static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(channels)) / 2);
  const std::int64_t step = std::max(style_.multiple, style_.has_powers_of_two ? half : 1);
  return std::max((channels + step / 2) / step * step, std::max<std::int64_t>(step, 2));
}

Value Draft::input(Shape sample, DType type) {
  network_.blueprint.input = {"input", type, sample};
  return {"input", std::move(sample), 0.6F};
}

Value Draft::weight(Shape shape, float centre, float spread) {
  std::vector<Weight>& weights = network_.blueprint.weights;
  network_.bulk.weights += static_cast<double>(element_count(shape));
  weights.push_back({fmt::format("weight{}", weights.size() + 1), shape, centre, spread});
  return {weights.back().name, std::move(shape)};
}

Value Draft::integers(const Shape& values) {
  return node("Constant", {}, {std::ssize(values)}, {{"value_ints", values}});
}

Value Draft::node(std::string op, const std::vector<Value>& inputs, Shape shape,
                  Attributes attributes) {
  std::vector<Node>& nodes = network_.blueprint.nodes;
  const std::string name = fmt::format("{}_{}", lower_case(op), nodes.size() + 1);
  network_.bulk.activations += static_cast<double>(element_count(shape));
  nodes.push_back({std::move(op), name, transformed(inputs, &Value::name), std::move(attributes)});
  return {name, std::move(shape)};
}

Value Draft::map(std::string op, const std::vector<Value>& inputs, Attributes attributes) {
  Value result = node(std::move(op), inputs, inputs.at(0).shape, std::move(attributes));
  result.magnitude = inputs[0].magnitude;
  return result;
}

Value Draft::further_result(Value like) {
  Node& newest = network_.blueprint.nodes.back();
  like.name = fmt::format("{}.{}", newest.name, newest.more_outputs.size() + 1);
  newest.more_outputs.push_back(like.name);
  return like;
}

Value Draft::product(Value result, std::int64_t terms) {
  network_.bulk.macs += static_cast<double>(element_count(result.shape) * terms);
  return result;
}

RandomNetwork Draft::finish(const std::vector<Value>& outputs) {
  for (const Value& output : outputs)
    network_.blueprint.outputs.push_back({output.name, DType::float32, output.shape});
  return std::move(network_);
}

}  // namespace infermeter::networks::random
