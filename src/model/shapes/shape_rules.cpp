#include "model/shapes/shape_rules.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace infermeter {

std::int64_t axis_of(std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count)
    throw BadInput("there is no axis {} in {} dimensions", axis, rank);
  return axis < 0 ? axis + count : axis;
}

std::int64_t dilated(std::int64_t kernel, std::int64_t dilation) {
  return saturating_sum(saturating_product(kernel - 1, dilation), 1);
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

Shape with_axis(Shape shape, std::int64_t axis, std::int64_t size) {
  shape.insert(shape.begin() + axis_of(axis, shape.size() + 1), size);
  return shape;
}

Shape without_axes(const Shape& input, const Shape& axes, bool keep) {
  Shape shape = input;
  for (const std::int64_t axis : axes) shape[axis_of(axis, input.size())] = keep ? 1 : -1;
  std::erase(shape, -1);
  return shape;
}

Shape gathered(const Shape& table, const Shape& indices, std::int64_t axis,
               std::int64_t batch_axes) {
  if (batch_axes < 0) batch_axes += std::ssize(indices);
  Shape shape = table;
  const auto at = shape.erase(shape.begin() + axis_of(axis, table.size()));
  shape.insert(at, indices.begin() + axis_of(batch_axes, indices.size() + 1), indices.end());
  return shape;
}

Shape gathered_by_coordinates(const Shape& table, const Shape& indices, std::int64_t batch_axes) {
  const std::int64_t used = saturating_sum(batch_axes, indices.at(indices.size() - 1));
  Shape shape(indices.begin(), indices.end() - 1);
  shape.insert(shape.end(), table.begin() + axis_of(used, table.size() + 1), table.end());
  return shape;
}

std::vector<Shape> split_into(const Shape& shape, std::int64_t axis, const Shape& sizes) {
  const std::int64_t along = axis_of(axis, shape.size());
  std::int64_t rest = shape[along];
  for (const std::int64_t size : sizes) {
    if (size > rest) throw BadInput("{} is too small for its parts", format_shape(shape));
    rest -= std::max<std::int64_t>(size, 0);
  }
  std::vector<Shape> parts;
  for (const std::int64_t size : sizes) parts.emplace_back(shape)[along] = size < 0 ? rest : size;
  return parts;
}

Shape tiled(Shape shape, Shape repeats) {
  if (shape.size() < repeats.size()) std::swap(shape, repeats);
  repeats.insert(repeats.begin(), shape.size() - repeats.size(), 1);
  std::ranges::transform(shape, repeats, shape.begin(), saturating_product);
  return shape;
}

Shape matrix_product(Shape left, Shape right, bool transpose_left, bool transpose_right) {
  // A vector has no rows or columns of its own to give to the result.
  Shape matrix;
  if (left.size() > 1) matrix.push_back(left[left.size() - (transpose_left ? 1 : 2)]);
  if (right.size() > 1) matrix.push_back(right[right.size() - (transpose_right ? 2 : 1)]);
  for (Shape* operand : {&left, &right})
    operand->resize(std::max<std::size_t>(operand->size(), 2) - 2);
  Shape shape = broadcast(left, right);
  shape.insert(shape.end(), matrix.begin(), matrix.end());
  return shape;
}

}  // namespace infermeter
