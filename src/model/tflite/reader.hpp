#pragma once

#include <string_view>

#include "model/model.hpp"

namespace infermeter::tflite_format {

ModelFile read(std::string_view bytes);

}  // namespace infermeter::tflite_format
