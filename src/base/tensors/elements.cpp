#include "base/tensors/elements.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "base/error.hpp"

namespace infermeter {
namespace {

static_assert(std::endian::native == std::endian::little);

// This is a 16-bit IEEE-style float. GCC 12 and Clang 14 share no built-in type for either kind.
template <int MantissaBits>
struct HalfFloat {
  static constexpr int bias = (1 << (14 - MantissaBits)) - 1;
  static constexpr int implicit_one = 1 << MantissaBits;
  static constexpr int infinity = 0x8000 - implicit_one;
  std::uint16_t bits = 0;

  HalfFloat() = default;
  explicit HalfFloat(Number value) {
    const auto magnitude = static_cast<double>(std::fabs(value));
    int encoded = std::isnan(magnitude) ? infinity + implicit_one / 2 : infinity;
    if (std::isfinite(magnitude)) {
      const int exponent = std::max(std::ilogb(magnitude), 1 - bias);
      // A mantissa that rounds up carries into the exponent by itself.
      const auto mantissa = std::lrint(std::ldexp(magnitude, MantissaBits - exponent));
      encoded =
          std::min((exponent + bias - 1) * implicit_one + static_cast<int>(mantissa), encoded);
    }
    bits = static_cast<std::uint16_t>(encoded | (std::signbit(value) ? 0x8000 : 0));
  }

  explicit operator Number() const {
    const int encoded = bits & 0x7fff;
    const int exponent = std::max(encoded / implicit_one, 1);
    double magnitude =
        std::ldexp(encoded - (exponent - 1) * implicit_one, exponent - bias - MantissaBits);
    if (encoded >= infinity) magnitude = encoded == infinity ? HUGE_VAL : std::nan("");
    return (bits & 0x8000) != 0 ? -magnitude : magnitude;
  }
};

// Calls `function` with a value of the C++ type that stores `dtype`.
template <typename Function>
auto with_storage_type(DType dtype, Function function) {
  // clang-format off
  switch (dtype) {
    case DType::float16: return function(HalfFloat<10>{});
    case DType::bfloat16: return function(HalfFloat<7>{});
    case DType::float32: return function(float{});
    case DType::float64: return function(double{});
    case DType::int8: return function(std::int8_t{});
    case DType::int16: return function(std::int16_t{});
    case DType::int32: return function(std::int32_t{});
    case DType::int64: return function(std::int64_t{});
    case DType::boolean:
    case DType::uint8: return function(std::uint8_t{});
    case DType::uint16: return function(std::uint16_t{});
    case DType::uint32: return function(std::uint32_t{});
    case DType::uint64: return function(std::uint64_t{});
    default: throw Failure("{} values cannot be read as numbers", dtype_name(dtype));
  }
  // clang-format on
}

// Works on bit patterns, which is quick on gigabytes and never meets the slow subnormal path.
template <typename Bits, typename Predicate>
std::int64_t count_magnitudes(std::string_view bytes, int mantissa_bits, Predicate predicate) {
  constexpr Bits no_sign = std::numeric_limits<Bits>::max() >> 1U;
  const auto smallest_normal = static_cast<Bits>(Bits{1} << mantissa_bits);
  const auto infinity = static_cast<Bits>(no_sign - smallest_normal + 1);
  const auto count_from = [&](std::size_t first, std::size_t elements) {
    Bits count = 0;
    for (std::size_t i = 0; i < elements; ++i) {
      Bits bits = 0;
      std::memcpy(&bits, bytes.data() + (first + i) * sizeof bits, sizeof bits);
      count += predicate(static_cast<Bits>(bits & no_sign), smallest_normal, infinity) ? 1 : 0;
    }
    return static_cast<std::int64_t>(count);
  };
  // At -O2, only a loop of a known length is vectorised.
  constexpr std::size_t run = 256;
  const std::size_t elements = bytes.size() / sizeof(Bits);
  std::int64_t count = count_from(elements - elements % run, elements % run);
  for (std::size_t first = 0; first + run <= elements; first += run)
    count += count_from(first, run);
  return count;
}

template <typename Predicate>
std::int64_t count_floats(DType dtype, std::string_view bytes, Predicate predicate) {
  if (dtype == DType::float16) return count_magnitudes<std::uint16_t>(bytes, 10, predicate);
  if (dtype == DType::bfloat16) return count_magnitudes<std::uint16_t>(bytes, 7, predicate);
  if (dtype == DType::float32) return count_magnitudes<std::uint32_t>(bytes, 23, predicate);
  if (dtype == DType::float64) return count_magnitudes<std::uint64_t>(bytes, 52, predicate);
  return 0;
}

}  // namespace

Number element_at(DType dtype, std::string_view bytes, std::int64_t index) {
  return with_storage_type(dtype, [&](auto stored) {
    std::memcpy(static_cast<void*>(&stored), bytes.data() + index * sizeof stored, sizeof stored);
    return static_cast<Number>(stored);
  });
}

std::vector<Number> numbers_of(const Tensor& tensor) {
  std::vector<Number> values(element_count(tensor.spec.shape));
  for (std::int64_t i = 0; i < std::ssize(values); ++i)
    values[i] = element_at(tensor.spec.dtype, tensor.bytes.view(), i);
  return values;
}

void set_element(DType dtype, std::string& bytes, std::int64_t index, Number value) {
  with_storage_type(dtype, [&](auto stored) {
    stored = static_cast<decltype(stored)>(value);
    std::memcpy(bytes.data() + index * sizeof stored, &stored, sizeof stored);
  });
}

Tensor map_elements(const Tensor& tensor, DType dtype,
                    const std::function<Number(Number)>& change) {
  const TensorSpec& from = tensor.spec;
  std::string bytes(byte_size(dtype, from.shape), '\0');
  const std::int64_t count = element_count(from.shape);
  for (std::int64_t i = 0; i < count; ++i) {
    set_element(dtype, bytes, i, change(element_at(from.dtype, tensor.bytes.view(), i)));
  }
  return {{from.name, dtype, from.shape}, Blob(std::move(bytes))};
}

Number highest_value(DType dtype) {
  if (dtype == DType::boolean) return 1;
  return with_storage_type(dtype, []<typename Stored>(Stored stored) {
    if constexpr (std::is_arithmetic_v<Stored>) {
      stored = std::numeric_limits<Stored>::max();
    } else {
      stored.bits = Stored::infinity - 1;
    }
    return static_cast<Number>(stored);
  });
}

Number lowest_value(DType dtype) {
  if (element_kind(dtype) == ElementKind::floating) return -highest_value(dtype);
  return element_kind(dtype) == ElementKind::signed_integer ? -highest_value(dtype) - 1 : 0;
}

bool can_hold(DType dtype, Number value) {
  const bool in_range = value >= lowest_value(dtype) && value <= highest_value(dtype);
  if (element_kind(dtype) == ElementKind::floating) return in_range || !std::isfinite(value);
  return in_range && value == std::trunc(value);
}

std::int64_t count_subnormals(DType dtype, std::string_view bytes) {
  if (dtype == DType::float16) return 0;
  return count_floats(dtype, bytes, [](auto magnitude, auto smallest_normal, auto /*infinity*/) {
    return magnitude != 0 && magnitude < smallest_normal;
  });
}

bool all_finite(DType dtype, std::string_view bytes) {
  return count_floats(dtype, bytes, [](auto magnitude, auto /*smallest_normal*/, auto infinity) {
           return magnitude >= infinity;
         }) == 0;
}

Tensor as_unsigned(Tensor tensor) {
  std::string bytes(tensor.bytes.view());
  for (char& byte : bytes) byte = static_cast<char>(byte ^ 0x80);
  tensor.spec.dtype = DType::uint8;
  tensor.bytes = Blob(std::move(bytes));
  return tensor;
}

}  // namespace infermeter
