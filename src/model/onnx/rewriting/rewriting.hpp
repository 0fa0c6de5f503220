#pragma once

#include <filesystem>

#include "base/system/files.hpp"
#include "base/tensors/tensor.hpp"
#include "model/graph.hpp"

// Copies of a model that compute the same, for runtimes that need it written in another way. Each
// throws Failure.
namespace infermeter::onnx_format {

// For a simple importer: one file, with the inputs' sizes and the kernels' shapes written out.
MemoryFile spelt_out(const std::filesystem::path& model, const std::vector<Port>& inputs);

// The model takes exactly these inputs, in this order, and stores no default value for any of them.
MemoryFile without_defaults(const std::filesystem::path& model, const std::vector<Port>& inputs);

// The graph alone. It names its external data by their real paths, from the root folder.
MemoryFile with_links_followed(const std::filesystem::path& model);

// The model with its arithmetic in another floating type. Its inputs and outputs keep theirs, and
// so do computed shapes, the quantised part and operators that lack the type. `graph` is the
// model's analysis. Throws Failure.
MemoryFile convert_precision(const std::filesystem::path& model, const Graph& graph, DType to);

}  // namespace infermeter::onnx_format
