#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_fwd.hpp"
#include "record/record.hpp"

namespace infermeter {

// What --json prints: the schema's number, then the members of `fields`.
std::string json_document(const Json& fields);

// A point as `requested` shows it, with null for each axis that is not set.
Json json_of(const Point& point);

// The document of these records, and of the members of `more`, given to `write` piece by piece.
void write_json_results(const std::vector<Record>& records, bool with_samples, const Json& more,
                        const std::function<void(std::string_view)>& write);
std::string json_results(const std::vector<Record>& records, bool with_samples);

}  // namespace infermeter
