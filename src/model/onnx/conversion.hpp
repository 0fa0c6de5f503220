#pragma once

#include <filesystem>

#include "base/files.hpp"
#include "base/tensor.hpp"
#include "model/graph.hpp"

namespace infermeter::onnx_format {

// The model with its arithmetic in another floating type. Its inputs and outputs keep theirs, and
// so do computed shapes and operators that lack the type. Throws Failure.
MemoryFile convert_precision(const std::filesystem::path& model, DType from, DType to);

// For a simple importer: one file, with the inputs' sizes and the kernels' shapes written out.
// Throws Failure.
MemoryFile spelt_out(const std::filesystem::path& model, const std::vector<Port>& inputs);

}  // namespace infermeter::onnx_format
