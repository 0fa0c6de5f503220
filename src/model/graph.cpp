#include "model/graph.hpp"

#include <fmt/core.h>

#include <algorithm>
#include "base/text.hpp"

namespace infermeter {

std::optional<Shape> Port::shape() const {
  if (!dimensions) return std::nullopt;
  Shape sizes;
  for (const Dimension& dimension : *dimensions) {
    if (!dimension.size) return std::nullopt;
    sizes.push_back(*dimension.size);
  }
  return sizes;
}

std::optional<Extent> Extent::of(DType dtype, const std::optional<Shape>& shape) {
  if (!shape || bits_per_element(dtype) == 0) return std::nullopt;
  return Extent{element_count(*shape), byte_size(dtype, *shape)};
}

std::optional<Extent> Port::extent() const { return Extent::of(dtype, shape()); }

TensorSpec Port::spec() const {
  TensorSpec spec{name, dtype, shape().value()};
  if (kind == "sequence" && !spec.shape.empty())
    spec.sequence.emplace(spec.shape[0], Shape(spec.shape.begin() + 1, spec.shape.end()));
  return spec;
}

void Port::set_shape(const Shape& shape) {
  dimensions.emplace();
  for (const std::int64_t size : shape) dimensions->push_back({size});
}

std::string Port::describe_shape() const {
  if (!dimensions) return kind == "tensor" ? "unknown" : kind;
  std::vector<std::string> parts;
  for (const auto& [size, symbol] : *dimensions) {
    parts.push_back(size ? std::to_string(*size)
                         : fmt::format("[{}]", symbol.empty() ? "?" : symbol));
  }
  if (kind != "tensor") return fmt::format("{} of {}", kind, join(parts, "x"));
  return parts.empty() ? "scalar" : join(parts, "x");
}

Count Count::no_cost_rule(const std::string& node) {
  return unknown("there is no cost rule for " + node);
}

Count Count::no_weight_rule(const std::string& node) {
  return unknown("there is no rule for the weights of " + node);
}

Count Count::unsized(const std::string& node) {
  return unknown("the sizes at " + node + " do not follow from the input shapes");
}

Count& Count::operator+=(const Count& other) {
  if (value && other.value) {
    value = saturating_sum(*value, *other.value);
  } else if (value) {
    *this = other;
  }
  return *this;
}

Count Graph::macs() const {
  Count total;
  for (const Operator& node : operators) total += node.macs;
  return total;
}

Count Graph::parameters() const {
  Count total;
  for (const Operator& node : operators) total += node.parameters;
  return total;
}

std::string precision_name(DType dtype) {
  if (dtype == DType::bfloat16) return "bf16";
  if (element_kind(dtype) != ElementKind::floating) return std::string(dtype_name(dtype));
  return fmt::format("fp{}", bits_per_element(dtype));
}

std::string weight_only_precision(std::int64_t bits) {
  return bits > 0 && bits < 8 ? fmt::format("{}bit_weights", bits) : "mixed";
}

bool is_mixed(std::string_view precision) {
  return precision == "mixed" || precision.ends_with("bit_weights");
}

std::string overall_precision(const std::set<std::string>& of_products, std::vector<Port> inputs,
                              const std::vector<Port>& outputs) {
  if (!of_products.empty()) {
    // A model with narrow weights also has floating products, such as attention's, and often some
    // 8-bit weights. The narrowest weights sort first, and name it unless it multiplies integers.
    const std::string& first = *of_products.begin();
    const auto is_of_integers = [](const std::string& name) { return contains(name, "int"); };
    const bool is_weight_only =
        is_mixed(first) && std::ranges::none_of(of_products, is_of_integers);
    return of_products.size() == 1 || is_weight_only ? first : "mixed";
  }
  std::vector<Port> edges = std::move(inputs);
  edges.insert(edges.end(), outputs.begin(), outputs.end());
  for (const Port& port : edges) {
    if (element_kind(port.dtype) == ElementKind::floating) return precision_name(port.dtype);
  }
  return precision_name(edges.empty() ? DType::unknown : edges.front().dtype);
}

}  // namespace infermeter
