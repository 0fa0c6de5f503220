#pragma once

#include <string>
#include <vector>

#include "base/json_fwd.hpp"
#include "record/record.hpp"

namespace infermeter {

// Two sets of stored records, point by point. They did not take turns, so whatever differed between
// their machines is part of each ratio.
struct StoredComparison {
  struct Difference {
    std::string what;
    std::vector<std::string> baseline;
    std::vector<std::string> here;
  };

  std::vector<Record> records;  // Each has `versus_baseline`, or a reason in `missing`.
  std::vector<std::optional<double>> baseline_ms;
  std::vector<Difference> differences;
  std::size_t only_in_baseline = 0;
  double wander = 1;  // The largest factor that an interval allows for its machines.

  StoredComparison(std::vector<Record> here, const std::vector<Record>& baseline);

  Json json_fields() const;
};

}  // namespace infermeter
