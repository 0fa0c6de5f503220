#pragma once

#include <string>
#include <vector>

#include "record/record.hpp"
#include "report/table.hpp"

// Energy, pace, the sustained run and the machine's state, for a terminal.
namespace infermeter {

// Lines of one record's details.
std::vector<Row> describe_passes(const Record& record);

// A table for each pass that any of the records has had. Ratios are shown only if these were
// `compared` with the first.
std::string format_passes(const std::vector<Record>& records, Markup markup, bool compared = false);

}  // namespace infermeter
