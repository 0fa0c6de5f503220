#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/allowance.hpp"
#include "analysis/gate.hpp"

namespace infermeter {

// All the gates of one command.
struct Gates {
  std::vector<Gate> limits;
  std::vector<Allowance> allowances;
  std::optional<double> lowest_cosine;
  bool is_comparison = false;  // The records are those of one `compare`, in its order.
  // In a comparison of several models, so many records at the start are the first model's.
  std::size_t old_points = 0;

  bool lacks_records = false;  // A damaged record was skipped, and may be past a limit.

  bool is_relative() const { return !allowances.empty() || lowest_cosine; }
  bool empty() const { return limits.empty() && !is_relative(); }

  // Makes the method collect the evidence that the gates need. Throws BadInput.
  void ask_of(Method& method) const;

  // Throws BadInput if a gate is on a figure that none of the points can have.
  void require_figures_of(const std::vector<Point>& points) const;

  // The worst outcome. `complaints` gets a line for each finding.
  stats::GateResult judge(const std::vector<Record>& records, std::string& complaints) const;
};

}  // namespace infermeter
