#pragma once

#include <map>

#include "base/tensors/tensor.hpp"

namespace infermeter {

// Takes PyTorch's number of an element type.
inline DType dtype_of_torch(int number) {
  using enum DType;
  static const std::map<int, DType> types{{0, uint8},    {1, int8},      {2, int16},   {3, int32},
                                          {4, int64},    {5, float16},   {6, float32}, {7, float64},
                                          {11, boolean}, {15, bfloat16}, {27, uint16}, {28, uint32},
                                          {29, uint64}};
  return types.contains(number) ? types.at(number) : unknown;
}

}  // namespace infermeter
