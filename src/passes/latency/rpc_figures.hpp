#pragma once

#include "measure/observations.hpp"

namespace infermeter {

// For a record from a TVM RPC server: adds what the network took, and removes the figures that
// would be of the network or of this machine. Any other record is left alone.
void keep_rpc_figures(Record& record, const Observations& seen);
void drop_near_figures(Record& record);

// Warns if the record's launches or visits were not all on one device.
void check_one_device(Record& record);

}  // namespace infermeter
