#pragma once

#include <string>
#include <vector>

#include "base/json_fwd.hpp"
#include "record/record.hpp"

namespace infermeter {

// What --json prints: the schema's number, then the members of `fields`.
std::string json_document(const Json& fields);

std::string json_results(const std::vector<Record>& records, bool with_samples);

}  // namespace infermeter
