#pragma once

#include <string>
#include <vector>

#include "record/record.hpp"
#include "stats/verdict.hpp"

namespace infermeter {

// A limit on one figure of every record: the value of --fail-if.
class Budget {
 public:
  // As "p99>33ms". Throws BadInput.
  explicit Budget(const std::string& text);

  std::int64_t samples_needed() const;
  bool needs_fresh_workers() const;
  bool needs_energy() const;

  // The worst outcome. `complaints` gets a line for each record that does not pass.
  stats::Gate judge(const std::vector<Record>& records, std::string& complaints) const;

  struct Figure;

 private:
  bool exceeds(double value) const;

  std::string text_;
  const Figure* figure_;
  bool fails_above_;
  bool fails_at_limit_;
  double limit_;
};

}  // namespace infermeter
