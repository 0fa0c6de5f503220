#pragma once

#include <string_view>
#include <vector>

#include "record/record.hpp"

namespace infermeter {

// Which latency ranks a set of records. It is the corrected one if all sweeps' points had the
// probes. A stored sweep that had a reference network takes it only if it repeats as well as the
// median.
class RankingFigure {
 public:
  explicit RankingFigure(const std::vector<Record>& records);

  std::string_view column() const { return is_corrected_ ? "corrected_ms" : "median_ms"; }
  // A record without such a corrected figure has its median.
  double of(const Record& record) const;

 private:
  bool is_corrected_ = false;
  bool is_by_probes_ = false;
};

}  // namespace infermeter
