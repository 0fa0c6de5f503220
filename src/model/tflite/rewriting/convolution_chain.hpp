#pragma once

#include "base/system/files.hpp"

namespace infermeter::tflite_format {

// Writes a model of 1x1 convolutions on a square image. The first of `channels` is the input's.
MemoryFile convolution_chain(int size, const std::vector<int>& channels);

}  // namespace infermeter::tflite_format
