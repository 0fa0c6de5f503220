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

// Turns those `chosen` int8 tensors into uint8, 128 higher, that are an input which is only
// dequantised, or an output which is quantised. Returns nothing if the model has none.
std::optional<UnsignedEdges> with_unsigned_edges(const std::filesystem::path& file,
                                                 const std::set<std::string>& chosen);

}  // namespace infermeter::onnx_format
