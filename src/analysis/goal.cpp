#include "analysis/goal.hpp"

#include <algorithm>

#include "analysis/figures.hpp"
#include "base/error.hpp"
#include "passes/ratios.hpp"
#include "passes/spec.hpp"

namespace infermeter {
namespace {

const Figure& figure_of_goal(const std::string& name) {
  const Row goals{"latency", "throughput", energy_section, "memory"};
  if (!has(goals, name))
    throw BadInput("'{}' is unknown{}; it takes {}", name, suggestion(name, goals), join(goals));
  return figure_named(name);
}

// A later pass measures nearer to how the model is used, as a server's throughput is.
std::optional<Estimate> last_of(const Estimates& all, const Figure& figure) {
  const auto found = std::find_if(all.rbegin(), all.rend(), [&](const Estimate& each) {
    return each.figure == figure.name && each.value;
  });
  return found == all.rend() ? std::nullopt : std::optional(*found);
}

}  // namespace

Goal::Goal(const std::string& name)
    : name_(lower_case(trimmed(name))), figure_(&figure_of_goal(name_)) {}

std::optional<double> Goal::value_of(const Record& record) const {
  const std::optional<Estimate> estimate = last_of(estimates_of(record), *figure_);
  std::optional<double> value = estimate ? estimate->value : figure_->number(record);
  if (value && figure_->unit == Unit::mj) *value /= static_cast<double>(record.batch);
  return value;
}

// A disturbance only adds time, so a brief visit's fastest call says more than its median.
std::optional<double> Goal::rough_cost_of(const Record& record) const {
  const std::optional<double> value = value_of(record);
  if (!(value > 0)) return std::nullopt;
  const Latency& latency = record.latency_ms.value();
  const double calmest = figure_->basis == Basis::calls ? latency.min / latency.median : 1;
  return calmest * (figure_->is_better_higher() ? 1 / *value : *value);
}

std::optional<stats::Interval> Goal::ratio_of(const Record& record, const Record& baseline) const {
  const std::optional<Estimate> ratio = last_of(ratios_of(record, baseline), *figure_);
  if (!ratio) return std::nullopt;
  const double batches = figure_->unit == Unit::mj ? static_cast<double>(baseline.batch) /
                                                         static_cast<double>(record.batch)
                                                   : 1;
  return stats::Interval{ratio->value.value() * batches, ratio->low * batches,
                         ratio->high * batches};
}

std::optional<stats::Interval> Goal::cost_ratio_of(const Record& record,
                                                   const Record& baseline) const {
  const std::optional<stats::Interval> ratio = ratio_of(record, baseline);
  if (!ratio || !figure_->is_better_higher()) return ratio;
  return stats::Interval{1 / ratio->estimate, 1 / ratio->high, 1 / ratio->low};
}

}  // namespace infermeter
