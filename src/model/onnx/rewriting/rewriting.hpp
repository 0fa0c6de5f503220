#pragma once

#include <filesystem>

#include "base/system/files.hpp"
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

}  // namespace infermeter::onnx_format
