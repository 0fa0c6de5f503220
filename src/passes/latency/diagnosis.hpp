#pragma once

#include <fmt/core.h>

#include "measure/observations.hpp"
#include "record/record.hpp"

namespace infermeter {

template <typename... Args>
void warn(Record& record, std::string code, fmt::format_string<Args...> format, Args&&... args) {
  record.warnings.push_back({std::move(code), fmt::format(format, std::forward<Args>(args)...)});
}

void forget_warnings(Record& record, const std::vector<std::string>& codes);

// These add to a successful record the reasons to doubt its figures, each with a remedy.
void diagnose_conditions(Record& record, const Observations& seen);
void diagnose_evidence(Record& record, const Observations& seen, bool interleaved);
// Of a sweep's point, in place of `diagnose_evidence`. It replaces what it said of fewer visits.
void diagnose_visits(Record& record, const std::vector<double>& levels);

}  // namespace infermeter
