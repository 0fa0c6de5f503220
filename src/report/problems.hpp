#pragma once

#include <string>
#include <vector>

#include "record/record.hpp"

namespace infermeter {

// The errors, a line each, and a line for each kind of warning.
std::string format_problems(const std::vector<Record>& records);

// The positions of the records that have each warning, by its code.
std::map<std::string, std::vector<std::size_t>> records_by_warning(
    const std::vector<Record>& records);

const std::string& warning_message(const Record& record, const std::string& code);

}  // namespace infermeter
