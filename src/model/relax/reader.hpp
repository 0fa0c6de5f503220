#pragma once

#include <filesystem>
#include <string_view>

#include "model/model.hpp"

// A module that TVM's Relax compiler exported: a shared library, or an archive of object files.
namespace infermeter::relax_format {

ModelFile read_library(std::string_view bytes);
ModelFile read_archive(const std::filesystem::path& path);

}  // namespace infermeter::relax_format
