#pragma once

#include <filesystem>

#include "base/system/files.hpp"

namespace onnx {
class ModelProto;
}

// A model with all its weights in one message, to be changed. Each throws Failure.
namespace infermeter::onnx_format {

// This one leaves external data where it is.
onnx::ModelProto load_graph(const std::filesystem::path& model);
onnx::ModelProto load_whole(const std::filesystem::path& model);
MemoryFile saved(const onnx::ModelProto& proto);

}  // namespace infermeter::onnx_format
