#include "model/graph.hpp"

#include <fmt/core.h>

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

void Port::set_shape(const Shape& shape) {
  dimensions.emplace();
  for (const std::int64_t size : shape) dimensions->push_back({size});
}

std::string Port::describe_shape() const {
  if (kind != "tensor") return kind;
  if (!dimensions) return "unknown";
  std::vector<std::string> parts;
  for (const auto& [size, symbol] : *dimensions) {
    parts.push_back(size ? std::to_string(*size)
                         : fmt::format("[{}]", symbol.empty() ? "?" : symbol));
  }
  return parts.empty() ? "scalar" : join(parts, "x");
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

}  // namespace infermeter
