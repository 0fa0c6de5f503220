#pragma once

#include <optional>
#include <string_view>

#include "model/model.hpp"

// OpenVINO's intermediate representation: an XML graph, and a file of constants.
namespace infermeter::ir_format {

ModelFile read(std::string_view xml, std::optional<std::string_view> constants);

}  // namespace infermeter::ir_format
