#pragma once

#include "measure/testbed.hpp"
#include "record/record.hpp"

namespace infermeter {

// Fails before anything is measured if the job's USB bus cannot be captured.
void require_usbmon(const Job& job);

// The passes for USB and for layers in place, as far as the record's method asks for them. If the
// runtime cannot profile, the record fails.
void add_layer_passes(Record& record, const Subject& subject, const Testbed& testbed,
                      const ProgressListener& on_progress);

// Brings layers that were timed in place, and `unattributed_ms`, to the record's present latency.
void follow_latency(Record& record);

}  // namespace infermeter
