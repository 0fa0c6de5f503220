#pragma once

#include "base/machine/usb_inference.hpp"
#include "sensors/usb/capture.hpp"

// This follows the Coral's protocol, as libedgetpu speaks it.
namespace infermeter::usb {

struct CoralInference {
  int bus = 0;
  int address = 0;
  std::int64_t start_us = 0;  // It counts from the capture's first event.
  UsbInference split;
};

struct CoralTraffic {
  bool has_coral = false;
  std::vector<CoralInference> inferences;  // They are in the order of time.
  int incomplete = 0;                      // The capture lacks a part of this many inferences.
};

// A Coral is known by its descriptor, or in a capture that began later by its framing.
CoralTraffic split_traffic(const std::vector<Event>& events);

}  // namespace infermeter::usb
