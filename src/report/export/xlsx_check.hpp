#pragma once

#include <filesystem>

namespace infermeter {

// Whether each XML part of the workbook goes on to the end of its root element.
bool is_whole_workbook(const std::filesystem::path& file);

}  // namespace infermeter
