#include "analysis/wander.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "analysis/settings.hpp"
#include "base/json.hpp"
#include "base/timestamps.hpp"
#include "stats/descriptive.hpp"

namespace infermeter {
namespace {

// Two runs on a shared virtual machine are often this far apart.
constexpr double without_history = 1.25;
// A history shorter than this may have missed the machine's slow changes.
constexpr std::size_t fewest_repeats = 8;
constexpr auto shortest_history = std::chrono::minutes(10);

struct Level {
  double ms;
  const Record* record;
};

// Records with one key differ only in when they were measured.
std::string repeat_key(const Record& record) {
  return json_text({record.model.name, record.model.digest, record.requested, record.runtime,
                    record.tags, record.platform, record.method.pin_clocks});
}

std::optional<double> reference_level(const Record& record) {
  std::vector<double> times;
  for (const Round& round : record.rounds) {
    if (round.reference_ms) times.push_back(*round.reference_ms);
  }
  return times.empty() ? std::nullopt : std::optional(stats::median(times));
}

}  // namespace

void Wander::learn_from(const std::vector<Record>& records) {
  std::map<std::string, std::vector<Level>> repeats;
  for (const Record& record : records) {
    if (!record.latency_ms) continue;
    repeats[repeat_key(record)].push_back({record.latency_ms->median, &record});
    // A sweep has timed its reference network beside every point.
    if (const auto ms = reference_level(record); ms && record.sweep)
      repeats[record.sweep.value().reference_identity].push_back({*ms, &record});
  }
  for (const auto& [key, levels] : repeats) {
    if (levels.size() < 2) continue;
    std::vector<double> times(levels.size());
    std::ranges::transform(levels, times.begin(), &Level::ms);
    const double usual = stats::median(times);
    for (const auto& [ms, record] : levels) {
      History& history = by_machine_[machine_of(*record)];
      history.first_at = history.departures.empty()
                             ? record->started_at
                             : std::min(history.first_at, record->started_at);
      history.last_at = std::max(history.last_at, record->started_at);
      history.departures.push_back(ms / usual);
    }
  }
}

double Wander::of(const Record& record) const {
  const auto known = by_machine_.find(machine_of(record));
  if (known == by_machine_.end()) return without_history;
  const auto& [departures, first_at, last_at] = known->second;
  const double seen = stats::quantile(departures, 0.975) / stats::quantile(departures, 0.025);
  const bool is_enough =
      departures.size() >= fewest_repeats && time_between(first_at, last_at) >= shortest_history;
  return is_enough ? seen : std::max(seen, without_history);
}

}  // namespace infermeter
