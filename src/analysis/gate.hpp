#pragma once

#include <string>
#include <vector>

#include "record/estimates.hpp"
#include "record/figure.hpp"
#include "stats/interval.hpp"

namespace infermeter {

// Why a record does not pass a gate.
struct Finding {
  stats::GateResult outcome = stats::GateResult::undecided;
  std::string text;
};

// A limit on one figure of a record: the value of --fail-if.
class Gate {
 public:
  // Reads a gate such as "p99>33ms". Throws BadInput.
  explicit Gate(const std::string& text) : Gate(text, false) {}
  // Reads what must hold, such as "p99<33ms", as the gate that fails where it does not.
  static Gate requiring(const std::string& text) { return {text, true}; }

  const std::string& text() const { return text_; }
  const Figure& figure() const { return *figure_; }
  double limit() const { return limit_; }

  std::vector<Finding> judge(const Record& record) const;

 private:
  Gate(const std::string& text, bool is_requirement);

  bool exceeds(double value) const;
  std::vector<Estimate> read(const Record& record) const;
  std::optional<Finding> judge(const Record& record, Estimate estimate) const;

  std::string text_;
  const Figure* figure_;
  bool fails_above_;
  bool fails_at_limit_;
  double limit_;
};

// Every output must have this cosine, and the baseline's scale.
std::vector<Finding> judge_similarity(const Record& record, double lowest);

std::string why_missing(const Figure& figure, const Record& record);

// No gate on memory can pass where the device has memory of its own, which is not measured.
void add_doubt_of_memory(std::vector<Finding>& findings, const Figure& figure,
                         const Record& record);

// The flag that buys more of the calls that the estimate is of.
std::string_view lever_for(const Record& record, const Estimate& estimate);

}  // namespace infermeter
