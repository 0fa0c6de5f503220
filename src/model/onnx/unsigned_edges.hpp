#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>

#include "base/files.hpp"

namespace infermeter::onnx_format {

struct UnsignedEdges {
  MemoryFile model;
  std::set<std::string> names;
};

// The same model with uint8, 128 higher, for each int8 input that is only dequantised and each
// int8 output that is quantised. Nothing if it has none.
std::optional<UnsignedEdges> with_unsigned_edges(const std::filesystem::path& file);

}  // namespace infermeter::onnx_format
