#pragma once

#include <string>
#include <vector>

#include "record/record.hpp"
#include "stats/verdict.hpp"

namespace infermeter {

// The errors, a line each, and a line for each kind of warning.
std::string format_problems(const std::vector<Record>& records);

// Says in Markdown whether the gates passed, with the lines of their findings.
std::string format_verdict(stats::GateResult worst, const std::string& findings);

// The positions of the records that have each warning, by its code.
std::map<std::string, std::vector<std::size_t>> records_by_warning(
    const std::vector<Record>& records);

const std::string& warning_message(const Record& record, const std::string& code);

}  // namespace infermeter
