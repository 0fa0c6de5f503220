#pragma once

#include <filesystem>
#include <string_view>

#include "model/model.hpp"

namespace infermeter::caffe_format {

// Without `weights`, the model generates its own.
ModelFile read(std::string_view prototxt, std::optional<std::string_view> weights);

// The prototxt that goes with a caffemodel. Throws BadInput.
std::filesystem::path prototxt_for(const std::filesystem::path& caffemodel);

}  // namespace infermeter::caffe_format
