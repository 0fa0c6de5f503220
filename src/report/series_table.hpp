#pragma once

#include "analysis/series.hpp"
#include "report/table.hpp"

namespace infermeter {

// For each series, a table of its versions, and then the commits at which the latency stepped.
std::string format_series(const std::vector<Record>& records, Markup markup);

}  // namespace infermeter
