#pragma once

#include <string>
#include <vector>

#include "record/record.hpp"
#include "report/table.hpp"

namespace infermeter {

constexpr std::size_t most_rows_in_grid = 100;

// One record in detail, or several as a table, with ratios and verdicts where they have them. Of a
// large sweep, a terminal gets the fastest and the slowest points.
std::string format_results(const std::vector<Record>& records, Markup markup);

// A line for each stored record.
std::string format_history(const std::vector<Record>& records, Markup markup);

}  // namespace infermeter
