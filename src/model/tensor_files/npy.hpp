#pragma once

#include <string_view>

#include "base/tensors/tensor.hpp"

// These read NumPy's format for one array, and throw BadInput.
namespace infermeter {

constexpr std::string_view npy_magic = "\x93NUMPY";

struct NpyHeader {
  char byte_order = '<';
  char kind = 0;
  std::int64_t item_bytes = 0;
  bool column_major = false;
  Shape shape;
  std::size_t length = 0;  // The elements begin after so many bytes of the file.

  std::int64_t stored_bytes() const { return saturating_product(element_count(shape), item_bytes); }
};

NpyHeader parse_npy_header(std::string_view bytes);
std::string to_row_major(std::string_view data, const NpyHeader& header);
// NumPy saves the one-byte types of ml_dtypes without their names, so their type is `unknown`.
Tensor decode_npy(const NpyHeader& header, std::string_view stored);
Tensor parse_npy(std::string_view bytes);

}  // namespace infermeter
