#pragma once

#include <vector>

#include "record/record.hpp"

namespace infermeter {

// Sets the figures and warnings that follow from a record's energy windows, and replaces earlier
// ones. Its `energy` describes the sensor, and its latency and `pace` are in place.
void add_energy(Record& record);

// `ratios` are to the baseline, one for each window. Fewer mean that it failed.
void add_energy_comparison(Record& record, const std::vector<double>& ratios);

}  // namespace infermeter
