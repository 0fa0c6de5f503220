#pragma once

#include "model/pieces.hpp"

namespace infermeter::onnx_format {

std::unique_ptr<Slicer> open_slicer(const std::filesystem::path& file);

}  // namespace infermeter::onnx_format
