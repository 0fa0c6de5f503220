#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/machine/platform.hpp"
#include "sensors/sysfs.hpp"

namespace infermeter {

// `wanted_cores` is a value of --affinity. Throws BadInput if they are not there.
Platform probe_platform(const std::filesystem::path& sysfs,
                        const std::optional<std::string>& wanted_cores = {});

// The power mode is kept beside /sys, in the same root.
std::optional<std::string> jetson_power_mode(const std::filesystem::path& sysfs);

// Returns the cores that a value of --affinity names on this machine. Throws BadInput.
std::vector<int> cores_named(const std::string& affinity, const sysfs::Path& root);

}  // namespace infermeter
