#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json_fwd.hpp"
#include "base/text.hpp"

namespace infermeter {

// These are the costs of measuring on another machine. No other figure includes them.
struct RemoteUse {
  std::vector<std::string> devices;  // There are several only if launches or visits moved.
  std::int64_t uploaded_bytes = 0;
  double upload_ms = 0;
  double round_trip_ms = 0;
  double waited_ms = 0;  // The job waited this long for another measurement to end.
  // Only RPC has these: they time the copies to and from the device, with the network's share.
  std::optional<double> input_ms;
  std::optional<double> output_ms;

  // Adds the costs of one more launch or visit.
  void add(const RemoteUse& other) {
    for (const std::string& name : other.devices) {
      if (!has(devices, name)) devices.push_back(name);
    }
    uploaded_bytes += other.uploaded_bytes;
    upload_ms += other.upload_ms;
    round_trip_ms = other.round_trip_ms;
    waited_ms += other.waited_ms;
    if (other.input_ms) input_ms = other.input_ms;
    if (other.output_ms) output_ms = other.output_ms;
  }
};
INFERMETER_DECLARE_JSON(RemoteUse);

}  // namespace infermeter
