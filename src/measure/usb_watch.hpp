#pragma once

#include "record/job.hpp"
#include "record/layers.hpp"
#include "worker/protocol.hpp"

namespace infermeter {

bool watches_usb(const Subject& subject, const Method& method);

// Captures the calls of a model that has been loaded and has not run. Throws Failure unless every
// call was seen whole.
UsbTraffic watch_usb(Worker& worker, const Method& method);

}  // namespace infermeter
