#pragma once

#include <filesystem>

#include "base/system/files.hpp"
#include "base/tensors/tensor.hpp"
#include "model/graph.hpp"

// These functions copy a model for a runtime that needs it written in another way, or at another
// precision. Each throws Failure.
namespace infermeter::onnx_format {

// The copy holds its external data too.
MemoryFile as_one_file(const std::filesystem::path& model);

// The copy suits a simple importer: it is one file, with input sizes and kernel shapes spelt out.
MemoryFile spelt_out(const std::filesystem::path& model, const std::vector<Port>& inputs);

// The copy takes exactly these inputs, in this order, and stores no default for any of them.
MemoryFile without_defaults(const std::filesystem::path& model, const std::vector<Port>& inputs);

// The copy is the graph alone. It names its external data by real paths, from the root folder.
MemoryFile with_links_followed(const std::filesystem::path& model);

// The copy computes in another floating type. Its inputs and outputs keep theirs, and so do
// computed shapes, the quantised part and operators that lack the type. `graph` is its analysis.
MemoryFile convert_precision(const std::filesystem::path& model, const Graph& graph, DType to);

}  // namespace infermeter::onnx_format
