#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "model/model.hpp"

namespace onnx {
class ModelProto;
}

namespace infermeter::onnx_format {

ModelFile read(const std::filesystem::path& path, std::string_view bytes);

// Initializers need only their shapes.
std::shared_ptr<const Model> model_from(onnx::ModelProto&& proto);

}  // namespace infermeter::onnx_format
