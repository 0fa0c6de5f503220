#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/tensors/tensor.hpp"

// Reads and writes the elements of numeric tensors.
namespace infermeter {

// Holds every int64, uint64 and float64 exactly, on x86-64 and aarch64.
using Number = long double;

Number element_at(DType dtype, std::string_view bytes, std::int64_t index);
// Floating types round. For the others the value must pass `can_hold`.
void set_element(DType dtype, std::string& bytes, std::int64_t index, Number value);

// A tensor of `dtype` with `change` applied to each element.
Tensor map_elements(const Tensor& tensor, DType dtype, const std::function<Number(Number)>& change);

Number lowest_value(DType dtype);
Number highest_value(DType dtype);
bool can_hold(DType dtype, Number value);

// Of float32, float64 and bfloat16 only: a float16 subnormal is normal once widened to compute.
std::int64_t count_subnormals(DType dtype, std::string_view bytes);
bool all_finite(DType dtype, std::string_view bytes);

// An int8 tensor as uint8, with each element 128 higher.
Tensor as_unsigned(Tensor tensor);

}  // namespace infermeter
