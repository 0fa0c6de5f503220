#pragma once

#include <filesystem>

#include "base/machine/platform.hpp"

namespace infermeter {

// `wanted_cores` is a value of --affinity. Throws BadInput if they are not there.
Platform probe_platform(const std::filesystem::path& sysfs,
                        const std::optional<std::string>& wanted_cores = {});

// The power mode is kept beside /sys, in the same root.
std::optional<std::string> jetson_power_mode(const std::filesystem::path& sysfs);

}  // namespace infermeter
