#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/tensors/tensor.hpp"

// Exporters compute sizes with small integer tensors, so a reader follows their values too.
namespace infermeter {

constexpr std::int64_t most_known_integers = 64;

struct KnownTensor {
  Shape shape;
  std::optional<Shape> integers;  // The values are in row-major order.
};

// Returns the values only of a small tensor of integers.
std::optional<Shape> integers_in(DType dtype, std::string_view bytes);

// This slice is written as in NumPy. Bit i of a mask is about entry i of the lists.
struct StridedSlice {
  Shape begin;
  Shape end;
  Shape steps;
  std::uint64_t from_start = 0;
  std::uint64_t to_end = 0;
  std::uint64_t ellipsis = 0;
  std::uint64_t new_axis = 0;
  std::uint64_t shrink = 0;
};

// These throw BadInput where the operands cannot fit, and std::out_of_range where one is too short.
KnownTensor sliced(const KnownTensor& input, const StridedSlice& slice);
KnownTensor joined(const std::vector<KnownTensor>& parts, std::int64_t axis);
KnownTensor picked(const KnownTensor& table, const KnownTensor& indices, std::int64_t axis,
                   std::int64_t batch_axes);
std::vector<KnownTensor> parted(const KnownTensor& input, std::int64_t axis, const Shape& sizes);
KnownTensor counted(std::int64_t start, std::int64_t limit, std::int64_t step);
// `operation` is '+', '-', '*', '/', '%', '=', '<' for the minimum or '>' for the maximum. Division
// rounds down.
KnownTensor combined(const KnownTensor& a, const KnownTensor& b, char operation);
// Repeats the input's values to fill `shape`.
KnownTensor spread(const KnownTensor& input, const Shape& shape);

}  // namespace infermeter
