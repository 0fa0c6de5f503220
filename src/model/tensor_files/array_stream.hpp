#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "base/text.hpp"
#include "model/tensor_files/npy.hpp"

// Every function here throws BadInput.
namespace infermeter {

// Returns the names of an .npz file's arrays. The one array of an .npy file has the name "".
Row arrays_in(const std::filesystem::path& file);

// Reads one of those arrays along its first axis, without holding it whole.
class ArrayStream {
 public:
  ArrayStream(const std::filesystem::path& file, const std::string& name);

  const Shape& shape() const { return header_.shape; }
  Tensor next_rows(std::int64_t count);
  Tensor whole();

 private:
  std::string take(std::int64_t bytes);

  std::function<std::string(int most_bytes)> read_;
  NpyHeader header_;
  std::string buffer_;
  std::int64_t taken_ = 0;  // So many bytes of the buffer have been given out.
};

}  // namespace infermeter
