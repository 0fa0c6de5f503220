#pragma once

#include <filesystem>

#include "base/system/files.hpp"
#include "base/tensors/tensor.hpp"
#include "model/graph.hpp"

namespace infermeter::onnx_format {

// The model with its arithmetic in another floating type. Its inputs and outputs keep theirs, and
// so do computed shapes, the quantised part and operators that lack the type. `graph` is the
// model's analysis. Throws Failure.
MemoryFile convert_precision(const std::filesystem::path& model, const Graph& graph, DType to);

}  // namespace infermeter::onnx_format
