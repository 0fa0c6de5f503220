#include "plan/revisits.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "base/lists.hpp"
#include "record/correction.hpp"
#include "stats/descriptive.hpp"

namespace infermeter {
namespace {

// Launches differ by about this much anyway, so a smaller doubt is no reason for a visit.
constexpr double smallest_doubt = 0.015;
// The probes differ by this much between calm moments.
constexpr double calm_probe_change = 0.04;
// A correction leaves about this share of what it corrects.
constexpr double share_left_by_correction = 0.5;

constexpr std::array usual_shares{0.35, 0.15, 0.05};
// A visit with a reference has met the machine at several moments already.
constexpr std::array shares_with_reference{0.08};

double level_of(std::span<const Round> rounds) {
  const std::optional<Correction> correction = correction_of(rounds);
  return std::log(correction ? correction->ratio
                             : stats::median(transformed(rounds, &Round::median_ms)));
}

// How far the second best visit is from the best. A single visit has only its rounds to go by.
double disagreement_of(const Record& record) {
  std::vector<double> levels;
  for (const auto& [visit, rounds] : rounds_by_visit(record)) {
    if (rounds[0].calm_ms.has_value() == record.speed.value().ratio.has_value() &&
        has_reference(rounds) == has_reference(record.rounds))
      levels.push_back(level_of(rounds));
  }
  if (levels.size() < 2) {
    levels = transformed(record.rounds, [](const Round& round) {
      return round.calm_ms ? std::log(round.calm_ms->call / round.reference_ms.value_or(1))
                           : std::log(round.median_ms);
    });
  }
  // Every round counts towards a ratio to the reference, and only the best towards any other level.
  if (has_reference(record.rounds) && rounds_by_visit(record).size() == 1)
    return stats::standard_deviation(levels) / std::sqrt(levels.size());
  std::ranges::sort(levels);
  return levels.at(1) - levels[0];
}

}  // namespace

std::optional<Place> place_of(const Record& record) {
  if (!record.speed || !record.latency_ms) return std::nullopt;
  return Place{record.sweep.value().reference_identity, level_of(record.rounds),
               std::log(record.speed->probe_ms.value_or(1)), disagreement_of(record),
               record.speed->memory_probe_ms.value_or(1)};
}

std::vector<double> doubts_of(std::span<const std::optional<Place>> places) {
  std::map<std::string, std::vector<Place>> by_scale;
  for (const std::optional<Place>& place : places) {
    if (place) by_scale[place->scale].push_back(*place);
  }
  std::map<std::string, Place> usual;
  for (auto& [scale, ranked] : by_scale) {
    usual[scale] = {
        .probe = stats::quantile(transformed(ranked, &Place::probe), 0.1),
        .memory_probe_ms = stats::quantile(transformed(ranked, &Place::memory_probe_ms), 0.25)};
    std::ranges::sort(ranked, {}, &Place::level);
  }
  return transformed(places, [&](const std::optional<Place>& place) -> double {
    if (!place) return 0;
    const Place& calm = usual[place->scale];
    const double disturbance =
        std::max(place->probe - calm.probe - calm_probe_change,
                 std::log(memory_slowdown(place->memory_probe_ms, calm.memory_probe_ms)));
    const double doubt = place->disagreement + share_left_by_correction * disturbance;
    if (doubt < smallest_doubt) return 0;
    const std::vector<Place>& ranked = by_scale[place->scale];
    const auto within = std::ranges::upper_bound(ranked, place->level + doubt, {}, &Place::level) -
                        std::ranges::lower_bound(ranked, place->level - doubt, {}, &Place::level);
    return static_cast<double>(within - 1) /
           static_cast<double>(std::max<std::size_t>(ranked.size() - 1, 1));
  });
}

double share_to_revisit(std::size_t passes_made, bool has_reference) {
  const auto shares = has_reference ? std::span<const double>(shares_with_reference) : usual_shares;
  return passes_made < shares.size() ? shares[passes_made] : 0;
}

}  // namespace infermeter
