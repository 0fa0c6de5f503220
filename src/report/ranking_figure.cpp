#include "report/ranking_figure.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "stats/descriptive.hpp"

namespace infermeter {
namespace {

// The standard deviation of the logarithms of a figure's medians in each visit, or 0 of one visit.
template <typename Figure>
double scatter_of_visits(const Record& record, Figure figure) {
  std::map<std::optional<int>, std::vector<double>> by_visit;
  for (const Round& round : record.rounds) {
    if (round.reference_ms) by_visit[round.visit].push_back(std::log(figure(round)));
  }
  std::vector<double> levels;
  levels.reserve(by_visit.size());
  for (const auto& [visit, values] : by_visit) levels.push_back(stats::median(values));
  return levels.size() < 2 ? 0 : stats::standard_deviation(levels);
}

}  // namespace

RankingFigure::RankingFigure(const std::vector<Record>& records) {
  double raw = 0;
  double corrected = 0;
  for (const Record& record : records) {
    if (!record.corrected_ms) continue;
    is_corrected_ = true;
    raw += scatter_of_visits(record, [](const Round& round) { return round.median_ms; });
    corrected += scatter_of_visits(
        record, [](const Round& round) { return round.median_ms / round.reference_ms.value(); });
  }
  if (corrected > raw) is_corrected_ = false;
}

double RankingFigure::of(const Record& record) const {
  const double median = record.latency_ms.value().median;
  return is_corrected_ ? record.corrected_ms.value_or(median) : median;
}

}  // namespace infermeter
