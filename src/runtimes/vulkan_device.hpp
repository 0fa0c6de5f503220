#pragma once

#include <optional>

#include "base/machine/placement.hpp"

namespace infermeter {

// The Vulkan device that WebGPU prefers: a discrete GPU, then an integrated one, then software.
std::optional<Placement> preferred_vulkan_device();

}  // namespace infermeter
