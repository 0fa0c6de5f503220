#pragma once

#include <optional>
#include <string>

#include "record/figure.hpp"
#include "stats/interval.hpp"

namespace infermeter {

// What `choose` makes as good as it can. Energy counts for each sample, whatever the batch.
class Goal {
 public:
  // Takes "latency", "throughput", "energy" or "memory". Throws BadInput.
  explicit Goal(const std::string& name);

  const std::string& name() const { return name_; }
  const Figure& figure() const { return *figure_; }
  bool gains_by_batching() const {
    return figure_->is_better_higher() || figure_->unit == Unit::mj;
  }

  std::optional<double> value_of(const Record& record) const;
  // A cost is a value of which less is better. This one suits a single brief visit.
  std::optional<double> rough_cost_of(const Record& record) const;
  // These take a record that took turns with the baseline. The first gives the ratio of their
  // values.
  std::optional<stats::Interval> ratio_of(const Record& record, const Record& baseline) const;
  std::optional<stats::Interval> cost_ratio_of(const Record& record, const Record& baseline) const;

 private:
  std::string name_;
  const Figure* figure_;
};

}  // namespace infermeter
