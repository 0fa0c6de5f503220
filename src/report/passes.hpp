#pragma once

#include <string>
#include <vector>

#include "record/record.hpp"
#include "report/table.hpp"

namespace infermeter {

// The lines that the passes add to one record's details.
std::vector<Row> describe_passes(const Record& record);

// A table for each pass that any of the records has had. Ratios are shown only if the records were
// `compared` by turns.
std::string format_passes(const std::vector<Record>& records, Markup markup, bool compared = false);

}  // namespace infermeter
