#pragma once

#include <string>
#include <vector>

#include "record/record.hpp"
#include "report/accuracy.hpp"

namespace infermeter {

// One page that holds its data, its scripts and Chart.js, and fetches nothing.
std::string html_report(const std::vector<Record>& records, const std::string& title,
                        const std::optional<AccuracyTable>& accuracy);

}  // namespace infermeter
