#pragma once

#include <vector>

#include "base/system/files.hpp"
#include "base/tensors/tensor.hpp"

// These write models of one kind of work, which show what a runtime or its profiler costs.
namespace infermeter::onnx_format {

// Writes a model of 1x1 convolutions on a square image. The first of `channels` is the input's.
// The type is float32 or int8.
MemoryFile convolution_chain(int size, const std::vector<int>& channels, DType type);

// Writes a model that applies a ReLU to so many floats.
MemoryFile one_relu(int elements);

}  // namespace infermeter::onnx_format
