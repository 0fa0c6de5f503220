#pragma once

#include <string>
#include <vector>

#include "record/record.hpp"

namespace infermeter {

// One record in detail, or several as a table, with ratios and verdicts where they have them.
std::string format_results(const std::vector<Record>& records);

// A line for each stored record.
std::string format_history(const std::vector<Record>& records);

// The errors and warnings, a line each. One that several records share is given once.
std::string format_problems(const std::vector<Record>& records);

}  // namespace infermeter
