#pragma once

#include <filesystem>
#include <string_view>

#include "model/model.hpp"

// ONNX Runtime's .ort files: an ONNX graph, often already optimised, as a flat buffer.
namespace infermeter::ort_format {

ModelFile read(const std::filesystem::path& path, std::string_view bytes);

}  // namespace infermeter::ort_format
