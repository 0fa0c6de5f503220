#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/tensors/tensor.hpp"

namespace infermeter {

// A Number holds every int64, uint64 and float64 exactly, on x86-64 and aarch64.
using Number = long double;

Number element_at(DType dtype, std::string_view bytes, std::int64_t index);
std::vector<Number> numbers_of(const Tensor& tensor);
// Floating types round. For the others the value must pass `can_hold`.
void set_element(DType dtype, std::string& bytes, std::int64_t index, Number value);

// Returns a tensor of `dtype` with `change` applied to each element.
Tensor map_elements(const Tensor& tensor, DType dtype, const std::function<Number(Number)>& change);

Number lowest_value(DType dtype);
Number highest_value(DType dtype);
bool can_hold(DType dtype, Number value);

// Float16 is not counted, since its subnormals are normal once they are widened to compute.
std::int64_t count_subnormals(DType dtype, std::string_view bytes);
bool all_finite(DType dtype, std::string_view bytes);

// Returns an int8 tensor as uint8, with each element 128 higher.
Tensor as_unsigned(Tensor tensor);

}  // namespace infermeter
