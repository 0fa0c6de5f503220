#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace infermeter {

// A kind of device is what --device names before its colon. The fields say how it differs.
struct DeviceKind {
  std::string_view name;
  bool has_own_memory = true;  // The host's resident memory leaves out what it holds.
  // A Coral on a USB bus gets a model compiled ahead, and its weights in the first call.
  bool is_on_usb = false;
};

inline constexpr auto device_kinds = std::to_array<DeviceKind>({{"cpu", false},
                                                                {"cuda"},
                                                                {"tensorrt"},
                                                                {"webgpu"},
                                                                {"opencl"},
                                                                {"gpu"},
                                                                {"npu"},
                                                                {"edgetpu", false, true},
                                                                {"metal"},
                                                                {"rocm"},
                                                                {"vulkan"}});

// The result's name may point into `device`, so it must not outlive that.
inline DeviceKind kind_of_device(std::string_view device) {
  const std::string_view name = device.substr(0, device.find(':'));
  const auto* known = std::ranges::find(device_kinds, name, &DeviceKind::name);
  return known == device_kinds.end() ? DeviceKind{name} : *known;
}

}  // namespace infermeter
