#pragma once

#include <filesystem>

#include "base/platform.hpp"

namespace infermeter {

Platform probe_platform(const std::filesystem::path& sysfs);

}  // namespace infermeter
