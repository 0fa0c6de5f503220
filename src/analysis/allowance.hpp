#pragma once

#include <string>
#include <vector>

#include "analysis/gate.hpp"

namespace infermeter {

// How much worse than its baseline's a figure may be: the value of --fail-if-worse.
struct Allowance {
  const Figure* figure;
  double share = 0;
  std::string flag;  // A finding begins with this.

  // Reads an allowance such as "memory=10%". Throws BadInput.
  static Allowance parse(const std::string& text);
  static Allowance of_slowdown(double share);

  Limit limit() const;
  std::vector<Finding> judge(const Record& record, const Record& baseline) const;
};

// Returns the stage of a pipeline whose accuracy fell most, as it was and as it is.
std::optional<std::pair<StageRecord, StageRecord>> most_fallen_stage(const Record& record,
                                                                     const Record& baseline);

// Gives each record that has a baseline its ratios of memory, load time and size, and of the
// allowances' figures.
void add_ratios(std::vector<Record>& records, const std::vector<Allowance>& allowances);

}  // namespace infermeter
