#include "analysis/ranking_figure.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "stats/descriptive.hpp"

namespace infermeter {
namespace {

// The logarithm of a figure in each visit, less that of the point's median visit.
using Deviations = std::map<std::optional<int>, double>;

template <typename Figure>
Deviations deviations_of(const Record& record, Figure figure) {
  std::map<std::optional<int>, std::vector<double>> by_visit;
  for (const Round& round : record.rounds) {
    if (round.reference_ms) by_visit[round.visit].push_back(std::log(figure(round)));
  }
  if (by_visit.size() < 2) return {};
  Deviations deviations;
  std::vector<double> levels;
  levels.reserve(by_visit.size());
  for (const auto& [visit, values] : by_visit)
    levels.push_back(deviations[visit] = stats::median(values));
  const double centre = stats::median(levels);
  for (auto& [visit, level] : deviations) level -= centre;
  return deviations;
}

// A change that all points share in their nth visit moves no rank, so it is not counted.
double scatter_of_visits(const std::vector<Deviations>& points) {
  constexpr std::size_t fewest_points = 3;
  std::map<std::optional<int>, std::vector<double>> by_visit;
  for (const Deviations& point : points) {
    for (const auto& [visit, deviation] : point) by_visit[visit].push_back(deviation);
  }
  Deviations shared;
  for (const auto& [visit, values] : by_visit)
    shared[visit] = values.size() < fewest_points ? 0 : stats::median(values);
  double sum = 0;
  for (const Deviations& point : points) {
    std::vector<double> own;
    for (const auto& [visit, deviation] : point) own.push_back(deviation - shared[visit]);
    if (!own.empty()) sum += stats::standard_deviation(own);
  }
  return sum;
}

bool has_probes(const Record& record) { return record.speed && record.speed->ratio; }

}  // namespace

RankingFigure::RankingFigure(const std::vector<Record>& records) {
  const auto is_swept = [](const Record& record) { return record.sweep && record.latency_ms; };
  const auto with_probes = std::ranges::count_if(
      records, [&](const Record& record) { return is_swept(record) && has_probes(record); });
  is_by_probes_ = with_probes > 0;
  // Figures that were corrected in different ways, or not at all, would favour one side.
  is_corrected_ = is_by_probes_ && with_probes == std::ranges::count_if(records, is_swept);
  if (is_by_probes_) return;
  std::vector<Deviations> raw;
  std::vector<Deviations> corrected;
  for (const Record& record : records) {
    if (!record.corrected_ms || record.speed) continue;
    raw.push_back(deviations_of(record, [](const Round& round) { return round.median_ms; }));
    corrected.push_back(deviations_of(
        record, [](const Round& round) { return round.median_ms / round.reference_ms.value(); }));
  }
  is_corrected_ = !corrected.empty() && scatter_of_visits(corrected) <= scatter_of_visits(raw);
}

double RankingFigure::of(const Record& record) const {
  const double median = record.latency_ms.value().median;
  return is_corrected_ && has_probes(record) == is_by_probes_ ? record.corrected_ms.value_or(median)
                                                              : median;
}

}  // namespace infermeter
