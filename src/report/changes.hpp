#pragma once

#include <string>
#include <vector>

#include "record/record.hpp"
#include "report/table.hpp"

// How the points of a comparison differ from their baselines.
namespace infermeter {

// As "+4.2%".
std::string format_change(double ratio);

// For each point that has a baseline, a table of its figures beside the baseline's. A new model has
// its own figures.
std::string format_changes(const std::vector<Record>& records, Markup markup);

// For each point that has them, the layers that changed most, after an empty line.
std::string format_layer_diffs(const std::vector<Record>& records, Markup markup);

}  // namespace infermeter
