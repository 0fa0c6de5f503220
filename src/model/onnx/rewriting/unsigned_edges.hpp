#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>

#include "base/system/files.hpp"

namespace infermeter::onnx_format {

struct UnsignedEdges {
  MemoryFile model;
  std::set<std::string> names;
};

// The same model with uint8, 128 higher, for those of the `chosen` int8 tensors that are an input
// which is only dequantised, or an output which is quantised. Nothing if it has none.
std::optional<UnsignedEdges> with_unsigned_edges(const std::filesystem::path& file,
                                                 const std::set<std::string>& chosen);

}  // namespace infermeter::onnx_format
