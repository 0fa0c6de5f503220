#pragma once

#include <cstdint>
#include <vector>

#include "base/tensor.hpp"

// Arithmetic on shapes that several formats share. Shapes that cannot fit throw BadInput.
namespace infermeter {

// A negative axis counts from the end.
std::int64_t axis_of(std::int64_t axis, std::size_t rank);
std::int64_t window_positions(std::int64_t size, std::int64_t span, std::int64_t stride);
Shape broadcast(Shape a, Shape b);
Shape concatenated(const std::vector<Shape>& parts, std::int64_t axis);
Shape permuted(const Shape& shape, const Shape& order);
// One size of the target may be -1.
Shape reshaped(const Shape& shape, Shape target);

}  // namespace infermeter
