#include "passes/ratios.hpp"

#include <algorithm>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "passes/spec.hpp"

namespace infermeter {
namespace {

// Without its bounds, a record gets them again from its samples, and so without the wander.
Estimates estimates_without_wander(Record record, const Record* baseline) {
  record.latency_ms.value().mean_low.reset();
  return estimates_of(record, baseline);
}

// Returns the figure of each launch, or nothing if a launch alone does not tell it.
std::vector<double> by_launch(const Record& record, std::string_view figure) {
  const auto of_rounds = [&](std::optional<double> Round::*member) {
    return transformed(record.rounds, [&](const Round& round) {
      return (round.*member).value_or(round.median_ms);
    });
  };
  if (figure == "mean") return of_rounds(&Round::mean_ms);
  if (figure == "min") return of_rounds(&Round::min_ms);
  if (figure == "max") return of_rounds(&Round::max_ms);
  const auto costs = record.section<LaunchFigures>(launch_costs_section).value_or(LaunchFigures{});
  const auto found = costs.find(figure);
  return found == costs.end() ? token_figure_by_round(record, figure) : found->second.launches;
}

// The launches of one round met the same machine. A stall in one of them counts towards a mean
// and a maximum, and ranks would hide it.
std::optional<stats::Interval> paired_ratio(const Record& record, const Record& baseline,
                                            std::string_view figure, double tail) {
  std::vector<double> ratios = by_launch(record, figure);
  const std::vector<double> theirs = by_launch(baseline, figure);
  if (ratios.size() < 2 || ratios.size() != theirs.size()) return std::nullopt;
  std::ranges::transform(ratios, theirs, ratios.begin(), std::divides());
  return figure == "mean" || figure == "max" ? stats::mean_interval(ratios)
                                             : stats::ratio_interval(ratios, tail);
}

Estimate ratio_of_bounds(const Estimate& own, const Estimate& theirs) {
  if (own.value == 0) return own.of(own.figure, theirs.value == 0 ? 1 : 0, 0, 1);
  return own.of(
      own.figure,
      own.value && theirs.value > 0 ? std::optional(*own.value / *theirs.value) : std::nullopt,
      own.low / theirs.high, theirs.low > 0 ? std::optional(own.high / theirs.low) : std::nullopt);
}

}  // namespace

Estimates ratios_of(const Record& record, const Record& baseline, double tail) {
  if (!record.latency_ms || !baseline.latency_ms) return {};
  const Estimates theirs = estimates_without_wander(baseline, nullptr);
  const double batches = static_cast<double>(record.batch) / static_cast<double>(baseline.batch);
  // A server's throughput does not follow from how long one call or response takes.
  const bool is_served = record.sections.contains(serving_section);
  Estimates ratios;
  for (const Estimate& own : estimates_without_wander(record, &baseline)) {
    const auto partner = std::ranges::find_if(theirs, [&](const Estimate& other) {
      return other.figure == own.figure && other.words == own.words;
    });
    // Only the latency pass's estimates have no words, and only its launches are paired.
    const auto paired =
        own.words.empty() ? paired_ratio(record, baseline, own.figure, tail) : std::nullopt;
    if (own.figure == "slowdown") {
      for (const char* figure : {"median", "corrected"})
        ratios.push_back(own.of(figure, own.value, own.low, own.high));
      if (!is_served)
        ratios.push_back(own.of("throughput", batches / own.value.value(), batches / own.high,
                                batches / own.low));
    } else if (paired) {
      ratios.push_back(own.of(own.figure, paired->estimate, paired->low, paired->high));
    } else if (partner != theirs.end() &&
               (!has({"median", "corrected", "throughput", "min", "max"}, own.figure) ||
                (is_served && own.figure == "throughput"))) {
      ratios.push_back(ratio_of_bounds(own, *partner));
    }
  }
  for (Estimate& ratio : ratios) ratio.is_ratio = true;
  return ratios;
}

}  // namespace infermeter
