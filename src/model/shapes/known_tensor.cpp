#include "model/shapes/known_tensor.hpp"

#include <algorithm>
#include <limits>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/tensors/elements.hpp"
#include "model/shapes/shape_rules.hpp"

namespace infermeter {
namespace {

// A stride selects entries along one axis.
struct Stride {
  std::int64_t first = 0;
  std::int64_t step = 1;
  std::int64_t count = 0;
};

// Sizes and indices are held to this, so that their sums and products cannot overflow.
std::int64_t tamed(std::int64_t value) {
  constexpr std::int64_t most = std::numeric_limits<std::int32_t>::max();
  return std::clamp(value, -most, most);
}

std::int64_t steps_between(std::int64_t start, std::int64_t limit, std::int64_t step) {
  if (step == 0) throw BadInput("a step is 0");
  const std::int64_t span = step > 0 ? limit - start : start - limit;
  return span > 0 ? (span - 1) / std::abs(step) + 1 : 0;
}

Stride stride_along(std::int64_t size, const StridedSlice& slice, std::size_t entry) {
  const auto is_set = [&](std::uint64_t mask) { return ((mask >> entry) & 1U) != 0; };
  const std::int64_t step = is_set(slice.shrink) ? 1 : tamed(slice.steps.at(entry));
  const std::int64_t lowest = step > 0 ? 0 : -1;
  const std::int64_t highest = size + lowest;
  const auto bound = [&](std::int64_t index) {
    return std::clamp(index < 0 ? index + size : index, lowest, highest);
  };
  const auto [start, limit] = step > 0 ? std::pair{lowest, highest} : std::pair{highest, lowest};
  const std::int64_t first = is_set(slice.from_start) ? start : bound(slice.begin.at(entry));
  if (is_set(slice.shrink)) return {first, 1, 1};
  const std::int64_t end = is_set(slice.to_end) ? limit : bound(slice.end.at(entry));
  return {first, step, steps_between(first, end, step)};
}

std::optional<Shape> values_at(const KnownTensor& input, const std::vector<Stride>& strides) {
  const Shape counts = transformed(strides, &Stride::count);
  if (!input.integers || element_count(counts) > most_known_integers ||
      element_count(input.shape) != std::ssize(*input.integers))
    return std::nullopt;
  Shape values;
  for (std::int64_t i = 0; i < element_count(counts); ++i) {
    std::int64_t place = 0;
    std::int64_t rest = i;
    std::int64_t scale = 1;
    for (std::size_t axis = strides.size(); axis-- > 0; rest /= counts[axis]) {
      place += scale * (strides[axis].first + rest % counts[axis] * strides[axis].step);
      scale *= input.shape[axis];
    }
    values.push_back(input.integers->at(place));
  }
  return values;
}

std::int64_t apply(char operation, std::int64_t a, std::int64_t b) {
  if (operation == '+') return a + b;
  if (operation == '-') return a - b;
  if (operation == '*') return a * b;
  if (operation == '=') return a == b ? 1 : 0;
  if (operation == '<') return std::min(a, b);
  if (operation == '>') return std::max(a, b);
  if (b == 0) throw std::out_of_range("a division by zero");
  const std::int64_t quotient = a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
  return operation == '/' ? quotient : a - quotient * b;
}

}  // namespace

std::optional<Shape> integers_in(DType dtype, std::string_view bytes) {
  if (dtype != DType::int32 && dtype != DType::int64) return std::nullopt;
  const std::int64_t count = std::ssize(bytes) / byte_size(dtype, {});
  if (count > most_known_integers) return std::nullopt;
  Shape values;
  for (std::int64_t i = 0; i < count; ++i)
    values.push_back(tamed(static_cast<std::int64_t>(element_at(dtype, bytes, i))));
  return values;
}

KnownTensor sliced(const KnownTensor& input, const StridedSlice& slice) {
  const std::size_t entries = slice.begin.size();
  if (entries >= 64) throw std::out_of_range("more entries than a mask has bits");
  const auto is_set = [](std::uint64_t mask, std::size_t bit) { return ((mask >> bit) & 1U) != 0; };
  KnownTensor result;
  std::vector<Stride> strides;
  const auto take_whole_until = [&](std::int64_t axis) {
    while (std::ssize(strides) < axis) {
      result.shape.push_back(input.shape.at(strides.size()));
      strides.push_back({0, 1, result.shape.back()});
    }
  };
  for (std::size_t entry = 0; entry < entries; ++entry) {
    if (is_set(slice.ellipsis, entry)) {
      std::int64_t later_axes = 0;
      for (std::size_t later = entry + 1; later < entries; ++later)
        later_axes += is_set(slice.new_axis, later) ? 0 : 1;
      take_whole_until(std::ssize(input.shape) - later_axes);
    } else if (is_set(slice.new_axis, entry)) {
      result.shape.push_back(1);
    } else {
      strides.push_back(stride_along(input.shape.at(strides.size()), slice, entry));
      if (!is_set(slice.shrink, entry)) result.shape.push_back(strides.back().count);
    }
  }
  take_whole_until(std::ssize(input.shape));
  result.integers = values_at(input, strides);
  return result;
}

KnownTensor joined(const std::vector<KnownTensor>& parts, std::int64_t axis) {
  const Shape shape = concatenated(transformed(parts, &KnownTensor::shape), axis);
  if (element_count(shape) > most_known_integers || element_count(shape) == 0) return {shape};
  const std::int64_t rows =
      element_count({shape.begin(), shape.begin() + axis_of(axis, shape.size())});
  Shape values;
  for (std::int64_t row = 0; row < rows; ++row) {
    for (const auto& [sizes, integers] : parts) {
      if (!integers) return {shape};
      const std::int64_t width = std::ssize(*integers) / rows;
      values.insert(values.end(), integers->begin() + row * width,
                    integers->begin() + (row + 1) * width);
    }
  }
  return {shape, values};
}

KnownTensor picked(const KnownTensor& table, const KnownTensor& indices, std::int64_t axis,
                   std::int64_t batch_axes) {
  const Shape shape = gathered(table.shape, indices.shape, axis, batch_axes);
  if (!table.integers || !indices.integers || table.shape.size() != 1) return {shape};
  Shape values;
  for (const std::int64_t index : *indices.integers)
    values.push_back(table.integers->at(index < 0 ? index + table.shape[0] : index));
  return {shape, values};
}

std::vector<KnownTensor> parted(const KnownTensor& input, std::int64_t axis, const Shape& sizes) {
  const std::int64_t along = axis_of(axis, input.shape.size());
  auto strides = transformed(input.shape, [](std::int64_t size) { return Stride{0, 1, size}; });
  std::vector<KnownTensor> parts;
  for (const Shape& shape : split_into(input.shape, axis, sizes)) {
    strides[along].count = shape[along];
    parts.push_back({shape, values_at(input, strides)});
    strides[along].first += shape[along];
  }
  return parts;
}

KnownTensor counted(std::int64_t start, std::int64_t limit, std::int64_t step) {
  const std::int64_t count = steps_between(tamed(start), tamed(limit), tamed(step));
  if (count > most_known_integers) return {{count}};
  Shape values;
  for (std::int64_t i = 0; i < count; ++i) values.push_back(tamed(start) + i * tamed(step));
  return {{count}, values};
}

KnownTensor spread(const KnownTensor& input, const Shape& shape) {
  if (input.shape.size() > shape.size()) return {shape};
  KnownTensor aligned = input;
  aligned.shape.insert(aligned.shape.begin(), shape.size() - input.shape.size(), 1);
  std::vector<Stride> strides;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    strides.push_back({0, aligned.shape[axis] == 1 ? 0 : 1, shape[axis]});
  return {shape, values_at(aligned, strides)};
}

KnownTensor combined(const KnownTensor& a, const KnownTensor& b, char operation) {
  const Shape shape = broadcast(a.shape, b.shape);
  std::optional<Shape> values = spread(a, shape).integers;
  const std::optional<Shape> others = spread(b, shape).integers;
  if (!values || !others) return {shape};
  std::ranges::transform(*values, *others, values->begin(), [&](std::int64_t x, std::int64_t y) {
    return apply(operation, tamed(x), tamed(y));
  });
  return {shape, values};
}

}  // namespace infermeter
