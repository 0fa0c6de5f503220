#pragma once

#include <string>
#include <vector>

#include "sensors/sysfs.hpp"

namespace infermeter {

// Returns the cores that a value of --affinity names on this machine. Throws BadInput.
std::vector<int> cores_named(const std::string& affinity, const sysfs::Path& root);

}  // namespace infermeter
