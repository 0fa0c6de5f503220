#pragma once

#include <filesystem>
#include <string_view>

#include "base/tensors/tensor.hpp"

namespace infermeter {

// Reads a NumPy .npy file, or a serialised ONNX TensorProto. Each function here throws BadInput.
Tensor read_tensor_file(const std::filesystem::path& path);

// Also reads a serialised SequenceProto, which alone sets the tensor's `sequence`.
Tensor read_sequence_file(const std::filesystem::path& path);

// Floats may lose digits, as from NumPy's default float64. No other value may change.
Tensor convert_elements(const Tensor& tensor, DType dtype);

}  // namespace infermeter
