#include "base/tensors/tensor.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"

namespace infermeter {
namespace {

struct DTypeFacts {
  std::string_view name;
  int bits;
  ElementKind kind;
};

using enum ElementKind;
constexpr auto dtype_facts = std::to_array<DTypeFacts>({
    {"unknown", 0, opaque},
    {"float32", 32, floating},
    {"uint8", 8, unsigned_integer},
    {"int8", 8, signed_integer},
    {"uint16", 16, unsigned_integer},
    {"int16", 16, signed_integer},
    {"int32", 32, signed_integer},
    {"int64", 64, signed_integer},
    {"string", 0, text},
    {"bool", 8, boolean},
    {"float16", 16, floating},
    {"float64", 64, floating},
    {"uint32", 32, unsigned_integer},
    {"uint64", 64, unsigned_integer},
    {"complex64", 64, opaque},
    {"complex128", 128, opaque},
    {"bfloat16", 16, floating},
    {"float8_e4m3fn", 8, opaque},
    {"float8_e4m3fnuz", 8, opaque},
    {"float8_e5m2", 8, opaque},
    {"float8_e5m2fnuz", 8, opaque},
    {"uint4", 4, opaque},
    {"int4", 4, opaque},
    {"float4_e2m1", 4, opaque},
    {"float8_e8m0", 8, opaque},
    {"uint2", 2, opaque},
    {"int2", 2, opaque},
    {"float6_e2m3", 6, opaque},
    {"float6_e3m2", 6, opaque},
});
static_assert(dtype_facts.size() == static_cast<std::size_t>(DType::float6_e3m2) + 1);

const DTypeFacts& facts_of(DType dtype) { return dtype_facts.at(static_cast<std::size_t>(dtype)); }

constexpr std::int64_t saturated = std::numeric_limits<std::int64_t>::max();

}  // namespace

std::string_view dtype_name(DType dtype) { return facts_of(dtype).name; }
int bits_per_element(DType dtype) { return facts_of(dtype).bits; }
ElementKind element_kind(DType dtype) { return facts_of(dtype).kind; }

DType dtype_named(std::string_view name) {
  return dtype_numbered(std::ranges::find(dtype_facts, name, &DTypeFacts::name) -
                        dtype_facts.begin());
}

DType dtype_numbered(std::int64_t number) {
  return number > 0 && number < std::ssize(dtype_facts) ? static_cast<DType>(number)
                                                        : DType::unknown;
}

bool is_integer(DType dtype) {
  return element_kind(dtype) == signed_integer || element_kind(dtype) == unsigned_integer;
}

bool is_numeric(DType dtype) {
  return element_kind(dtype) != text && element_kind(dtype) != opaque;
}

std::int64_t saturating_product(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? saturated : product;
}

std::int64_t saturating_sum(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? saturated : sum;
}

std::int64_t element_count(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, saturating_product);
}

std::int64_t byte_size(DType dtype, const Shape& shape) {
  const std::int64_t bits = saturating_product(element_count(shape), bits_per_element(dtype));
  return bits == saturated ? saturated : bits / 8 + (bits % 8 == 0 ? 0 : 1);
}

std::string format_shape(const Shape& shape) {
  return shape.empty() ? "scalar" : fmt::format("{}", fmt::join(shape, "x"));
}

Shape parse_shape(std::string_view text) {
  Shape shape;
  if (text == "scalar") return shape;
  for (const std::string& part : split(lower_case(text), 'x')) {
    const auto size = parse_integer(part);
    if (!size || *size < 0) throw BadInput("'{}' is not a shape like 1x3x224x224", text);
    shape.push_back(*size);
  }
  return shape;
}

std::vector<TensorSpec> specs_of(const std::vector<Tensor>& tensors) {
  return transformed(tensors, &Tensor::spec);
}

std::int64_t payload_bytes(const Tensor& tensor) {
  std::int64_t total = std::ssize(tensor.bytes.view());
  for (const std::string& element : tensor.strings) total += std::ssize(element);
  return total;
}

}  // namespace infermeter
