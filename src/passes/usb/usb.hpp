#pragma once

#include "measure/testbed.hpp"
#include "record/record.hpp"

namespace infermeter {

bool watches_usb(const Subject& subject, const Method& method);

// Of a model that has been loaded and has not run. Throws Failure unless every call was seen whole.
UsbTraffic watch_usb(Worker& worker, int bus);

// In a launch of its own, since capturing slows each transfer.
void add_usb_traffic(Record& record, const Subject& subject, const Testbed& testbed);

}  // namespace infermeter
