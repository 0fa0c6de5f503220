#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_fwd.hpp"
#include "base/tensors/blob.hpp"

namespace infermeter {

// The element types have ONNX's numbers.
enum class DType {
  unknown,
  float32,
  uint8,
  int8,
  uint16,
  int16,
  int32,
  int64,
  string,
  boolean,
  float16,
  float64,
  uint32,
  uint64,
  complex64,
  complex128,
  bfloat16,
  float8_e4m3fn,
  float8_e4m3fnuz,
  float8_e5m2,
  float8_e5m2fnuz,
  uint4,
  int4,
  float4_e2m1,
  float8_e8m0,
  uint2,
  int2,
  float6_e2m3,
  float6_e3m2,
};
INFERMETER_DECLARE_JSON(DType);

// `opaque` elements are carried as bytes, and never read as numbers.
enum class ElementKind { floating, signed_integer, unsigned_integer, boolean, text, opaque };

std::string_view dtype_name(DType dtype);
DType dtype_named(std::string_view name);
DType dtype_numbered(std::int64_t number);
int bits_per_element(DType dtype);
ElementKind element_kind(DType dtype);
bool is_integer(DType dtype);
// Tells whether `element_at` and `set_element` work on this type.
bool is_numeric(DType dtype);

using Shape = std::vector<std::int64_t>;

// These saturate at the largest int64, so an absurd shape fails a size check instead of wrapping.
std::int64_t saturating_product(std::int64_t a, std::int64_t b);
std::int64_t saturating_sum(std::int64_t a, std::int64_t b);
std::int64_t element_count(const Shape& shape);
std::int64_t byte_size(DType dtype, const Shape& shape);

std::string format_shape(const Shape& shape);  // Returns "1x3x224x224", or "scalar".
Shape parse_shape(std::string_view text);

struct TensorSpec {
  std::string name;
  DType dtype = DType::unknown;
  Shape shape;
  // A sequence of tensors has the shape of each here, in order. Their values lie end to end, and
  // `shape` is that of their stack, or just the number of values if they differ in shape.
  std::optional<std::vector<Shape>> sequence;

  bool operator==(const TensorSpec&) const = default;
};
INFERMETER_DECLARE_JSON(TensorSpec);

struct Tensor {
  TensorSpec spec;
  Blob bytes;                        // They are row-major and little-endian, and empty for text.
  std::vector<std::string> strings;  // Only text has these.
};
INFERMETER_DECLARE_JSON(Tensor);

std::vector<TensorSpec> specs_of(const std::vector<Tensor>& tensors);
std::int64_t payload_bytes(const Tensor& tensor);

}  // namespace infermeter
