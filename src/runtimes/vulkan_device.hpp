#pragma once

#include <optional>

#include "base/machine/placement.hpp"

namespace infermeter {

// Finds the Vulkan device that WebGPU prefers: a discrete GPU, an integrated one, then software.
std::optional<Placement> preferred_vulkan_device();

}  // namespace infermeter
