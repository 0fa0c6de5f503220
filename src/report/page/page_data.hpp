#pragma once

#include <vector>

#include "analysis/accuracy.hpp"
#include "base/json_fwd.hpp"
#include "record/record.hpp"

namespace infermeter {

// All that the report's scripts show. Its statistics are computed here, where they are tested.
// A record with samples gets a histogram.
Json page_data(const std::vector<Record>& records, const std::optional<AccuracyTable>& accuracy);

}  // namespace infermeter
