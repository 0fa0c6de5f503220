#pragma once

#include <filesystem>

#include "base/files.hpp"

namespace onnx {
class ModelProto;
}

// A model with all its weights in one message, to be changed. Both throw Failure.
namespace infermeter::onnx_format {

onnx::ModelProto load_whole(const std::filesystem::path& model);
MemoryFile saved(const onnx::ModelProto& proto);

}  // namespace infermeter::onnx_format
