#pragma once

#include <span>

#include "measure/timed_model.hpp"
#include "stats/stopping.hpp"

namespace infermeter::latency_pass {

// Tells when the launches of a run or a comparison have answered the user's question, before the
// budget ends them. That question is a gate's verdict, a tolerance, or else a quick figure.
class StoppingRule {
 public:
  using Models = std::span<const TimedModel>;

  explicit StoppingRule(const Job& job);

  // The answer is expected well before the budget ends, so launches are kept short.
  bool is_brief() const;
  Duration planned_time() const;

  bool is_answered(Models models, const stats::Progress& progress);
  bool has_open_gate(Models models, bool is_past_budget) const;

 private:
  bool may_be_brief() const;
  Record record_so_far(Models models, std::size_t position, double tail) const;
  bool has_converged(Models models, int rounds) const;
  bool verdicts_are_clear(Models models, double tail) const;

  const Job& job_;
  const Method& method_;
  bool has_made_planned_look_ = false;
};

}  // namespace infermeter::latency_pass
