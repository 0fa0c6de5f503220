#pragma once

#include <string>
#include <vector>

#include "analysis/accuracy.hpp"
#include "base/json_fwd.hpp"
#include "record/record.hpp"

namespace infermeter {

// One page that holds its data, its scripts and Chart.js, and fetches nothing.
std::string html_report(const std::vector<Record>& records, const std::string& title,
                        const std::optional<AccuracyTable>& accuracy);

// All that the report's scripts show. Its statistics are computed here, where they are tested.
// A record with samples gets a histogram.
Json page_data(const std::vector<Record>& records, const std::optional<AccuracyTable>& accuracy);

}  // namespace infermeter
