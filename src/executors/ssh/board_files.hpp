#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace infermeter {

// What a board needs, by its path in an install: the device's programs, the modules, and the CPU
// runtimes' libraries. `system` is what `uname -sm` prints there. Throws Failure.
std::map<std::string, std::filesystem::path> files_for_board(const std::string& system);

}  // namespace infermeter
