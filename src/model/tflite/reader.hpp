#pragma once

#include <string_view>

#include "model/model.hpp"

namespace infermeter::tflite_format {

// Without a `signature`, the model is the file's first.
ModelFile read(std::string_view bytes, const std::optional<std::string>& signature);

}  // namespace infermeter::tflite_format
