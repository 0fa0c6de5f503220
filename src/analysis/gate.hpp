#pragma once

#include <string>
#include <vector>

#include "record/estimates.hpp"
#include "stats/verdict.hpp"

namespace infermeter {

// Why a record does not pass a gate.
struct Finding {
  stats::GateResult outcome = stats::GateResult::undecided;
  std::string text;
};

// A limit on one figure of a record: the value of --fail-if.
class Gate {
 public:
  // As "p99>33ms". Throws BadInput.
  explicit Gate(const std::string& text);

  const std::string& text() const { return text_; }
  // It is absent unless the figure is one of the calls' times.
  std::optional<Limit> limit() const;
  bool needs_fresh_workers() const;
  bool needs_energy() const;

  std::vector<Finding> judge(const Record& record) const;

  struct Figure;

 private:
  bool exceeds(double value) const;
  std::vector<Estimate> read(const Record& record) const;
  std::optional<Finding> judge(const Record& record, Estimate estimate) const;

  std::string text_;
  const Figure* figure_;
  bool fails_above_;
  bool fails_at_limit_;
  double limit_;
};

// As "at its pace ", to start a finding. A tight loop needs no words.
std::string_view words_for(Regime regime);
// The flag that buys more calls in that regime.
std::string_view lever_for(const Record& record, Regime regime);

}  // namespace infermeter
