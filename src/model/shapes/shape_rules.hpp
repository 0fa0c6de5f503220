#pragma once

#include <cstdint>
#include <vector>

#include "base/tensors/tensor.hpp"

// Several formats share this arithmetic on shapes. Shapes that cannot fit throw BadInput.
namespace infermeter {

// A negative axis counts from the end.
std::int64_t axis_of(std::int64_t axis, std::size_t rank);
std::int64_t dilated(std::int64_t kernel, std::int64_t dilation);
std::int64_t window_positions(std::int64_t size, std::int64_t span, std::int64_t stride);
Shape broadcast(Shape a, Shape b);
Shape concatenated(const std::vector<Shape>& parts, std::int64_t axis);
Shape permuted(const Shape& shape, const Shape& order);
// One size of the target may be -1.
Shape reshaped(const Shape& shape, Shape target);
Shape with_axis(Shape shape, std::int64_t axis, std::int64_t size);
// With `keep`, the axes stay, with a size of 1.
Shape without_axes(const Shape& input, const Shape& axes, bool keep);
Shape gathered(const Shape& table, const Shape& indices, std::int64_t axis,
               std::int64_t batch_axes);
// The last axis of `indices` holds coordinates.
Shape gathered_by_coordinates(const Shape& table, const Shape& indices, std::int64_t batch_axes);
// One of the `sizes` may be -1, for the rest.
std::vector<Shape> split_into(const Shape& shape, std::int64_t axis, const Shape& sizes);
Shape tiled(Shape shape, Shape repeats);
Shape matrix_product(Shape left, Shape right, bool transpose_left, bool transpose_right);

}  // namespace infermeter
