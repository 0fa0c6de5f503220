#pragma once

#include "base/machine/usb_inference.hpp"
#include "sensors/usb/capture.hpp"

// The Coral's protocol, as libedgetpu speaks it.
namespace infermeter::usb {

struct CoralInference {
  int bus = 0;
  int address = 0;
  std::int64_t start_us = 0;  // From the capture's first event.
  UsbInference split;
};

struct CoralTraffic {
  bool has_coral = false;
  std::vector<CoralInference> inferences;  // In the order of time.
  int incomplete = 0;                      // Those of which the capture lacks a part.
};

// A Coral is known by its descriptor, or in a capture that began later by its framing.
CoralTraffic split_traffic(const std::vector<Event>& events);

}  // namespace infermeter::usb
