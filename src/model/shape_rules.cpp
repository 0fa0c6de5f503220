#include "model/shape_rules.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace infermeter {

std::int64_t axis_of(std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count)
    throw BadInput("there is no axis {} in {} dimensions", axis, rank);
  return axis < 0 ? axis + count : axis;
}

std::int64_t window_positions(std::int64_t size, std::int64_t span, std::int64_t stride) {
  if (stride < 1 || span < 1 || size < span) {
    throw BadInput("a window of {} with a stride of {} does not fit a size of {}", span, stride,
                   size);
  }
  return (size - span) / stride + 1;
}

Shape broadcast(Shape a, Shape b) {
  if (a.size() < b.size()) std::swap(a, b);
  b.insert(b.begin(), a.size() - b.size(), 1);
  Shape shape = a;
  for (std::size_t axis = 0; axis < a.size(); ++axis) {
    if (a[axis] != b[axis] && a[axis] != 1 && b[axis] != 1) {
      throw BadInput("{} and {} do not match", format_shape(a), format_shape(b));
    }
    if (a[axis] == 1) shape[axis] = b[axis];
  }
  return shape;
}

Shape concatenated(const std::vector<Shape>& parts, std::int64_t axis) {
  Shape shape = parts.at(0);
  const std::int64_t along = axis_of(axis, shape.size());
  shape[along] = 0;
  for (const Shape& part : parts) {
    Shape rest = part;
    rest.at(along) = shape[along];
    if (rest != shape)
      throw BadInput("{} and {} do not match", format_shape(parts[0]), format_shape(part));
    shape[along] = saturating_sum(shape[along], part[along]);
  }
  return shape;
}

Shape permuted(const Shape& shape, const Shape& order) {
  Shape result;
  for (const std::int64_t axis : order) result.push_back(shape[axis_of(axis, shape.size())]);
  return result;
}

Shape reshaped(const Shape& shape, Shape target) {
  if (std::ranges::count(target, -1) > 1) throw std::out_of_range("several sizes are open");
  const std::string wanted = format_shape(target);
  if (const auto open = std::ranges::find(target, -1); open != target.end()) {
    *open = 1;
    *open = element_count(shape) / std::max<std::int64_t>(element_count(target), 1);
  }
  if (element_count(target) != element_count(shape)) {
    throw BadInput("{} cannot become {}", format_shape(shape), wanted);
  }
  return target;
}

}  // namespace infermeter
