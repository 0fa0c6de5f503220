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
  std::string_view cause_of_crashes;  // The error of a worker that crashed ends with this.
};

inline constexpr std::string_view libedgetpu_advice =
    "libedgetpu must be built for TensorFlow 2.16 or later, and Coral's own release is for 2.5";

inline constexpr auto device_kinds =
    std::to_array<DeviceKind>({{"cpu", false},
                               {"cuda"},
                               {"tensorrt"},
                               {"webgpu"},
                               {"opencl"},
                               {"gpu"},
                               {"npu"},
                               {"edgetpu", false, true, libedgetpu_advice},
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
