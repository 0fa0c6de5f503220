#include <algorithm>
#include <array>

#include <vulkan/vulkan_core.h>

#include "runtimes/support.hpp"

namespace infermeter {

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a function's name.
#define VULKAN(name) loader.function<decltype(name)>(#name)

std::optional<Placement> preferred_vulkan_device() try {
  const SharedLibrary loader("libvulkan.so.1");
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .apiVersion = VK_API_VERSION_1_1};
  const VkInstanceCreateInfo request{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                     .pApplicationInfo = &application};
  VkInstance instance = nullptr;
  if (VULKAN(vkCreateInstance)(&request, nullptr, &instance) != VK_SUCCESS) return std::nullopt;
  std::array<VkPhysicalDevice, 64> devices{};
  std::uint32_t count = devices.size();
  if (VULKAN(vkEnumeratePhysicalDevices)(instance, &count, devices.data()) < 0) count = 0;

  constexpr std::array preference{VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
                                  VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
                                  VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU, VK_PHYSICAL_DEVICE_TYPE_CPU};
  std::optional<Placement> best;
  const auto* best_rank = preference.end();
  for (std::uint32_t i = 0; i < count; ++i) {
    VkPhysicalDeviceDriverProperties driver{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
    VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &driver};
    VULKAN(vkGetPhysicalDeviceProperties2)(devices.at(i), &all);
    const auto* rank = std::ranges::find(preference, all.properties.deviceType);
    if (rank >= best_rank) continue;
    best_rank = rank;
    best = {.device_name = all.properties.deviceName,
            .software = *rank == VK_PHYSICAL_DEVICE_TYPE_CPU,
            .versions = {{"driver", fmt::format("{} {}", driver.driverName, driver.driverInfo)}}};
  }
  VULKAN(vkDestroyInstance)(instance, nullptr);
  return best;
} catch (const Failure&) {
  return std::nullopt;  // There is no Vulkan loader.
}

}  // namespace infermeter
