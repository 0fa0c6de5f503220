#pragma once

#include <string>
#include <vector>

#include "record/figure.hpp"
#include "report/table.hpp"

namespace infermeter {

constexpr std::size_t most_rows_in_grid = 100;

// One record in detail, or several as a table, with ratios and verdicts where they have them. Of a
// large sweep, a terminal gets the fastest and the slowest points.
std::string format_results(const std::vector<Record>& records, Markup markup);

// A line for each stored record, with a column for the figure that sorted them, which may be null.
std::string format_history(const std::vector<Record>& records, Markup markup,
                           const Figure* sorted_by);

}  // namespace infermeter
