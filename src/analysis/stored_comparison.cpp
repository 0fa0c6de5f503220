#include "analysis/stored_comparison.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include "analysis/settings.hpp"
#include "base/json.hpp"
#include "base/lists.hpp"
#include "base/timestamps.hpp"
#include "base/units.hpp"
#include "plan/axes.hpp"
#include "record/layer_diff.hpp"
#include "stats/descriptive.hpp"
#include "stats/interval.hpp"
#include "stats/stopping.hpp"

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

// This level is nearly the same for any model, so its changes are those of the machine.
std::optional<double> machine_level(const Record& record) {
  if (record.speed && record.speed->ratio)
    return record.latency_ms.value().median / *record.speed->ratio;
  std::vector<double> times;
  for (const Round& round : record.rounds) {
    if (round.reference_ms) times.push_back(*round.reference_ms);
  }
  return times.empty() ? std::nullopt : std::optional(stats::median(times));
}

// How far each machine's speed changes by itself between two measurements, as a factor. It is
// learnt from what one set of records measured more than once.
class Wander {
 public:
  void learn_from(const std::vector<Record>& records) {
    std::map<std::string, std::vector<Level>> repeats;
    for (const Record& record : records) {
      if (!record.latency_ms) continue;
      repeats[repeat_key(record)].push_back({record.latency_ms->median, &record});
      if (const auto ms = machine_level(record); ms && record.sweep)
        repeats[record.sweep.value().reference_identity].push_back({*ms, &record});
    }
    for (const auto& [key, levels] : repeats) {
      if (levels.size() < 2) continue;
      const double usual = stats::median(transformed(levels, &Level::ms));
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

  double of(const Record& record) const {
    const auto known = by_machine_.find(machine_of(record));
    if (known == by_machine_.end()) return without_history;
    const auto& [departures, first_at, last_at] = known->second;
    const double seen = stats::quantile(departures, 0.975) / stats::quantile(departures, 0.025);
    const bool is_enough =
        departures.size() >= fewest_repeats && time_between(first_at, last_at) >= shortest_history;
    return is_enough ? seen : std::max(seen, without_history);
  }

 private:
  struct History {
    std::vector<double> departures;  // Each is a level's ratio to the median of its repeats.
    std::string first_at;
    std::string last_at;
  };

  std::map<std::string, History> by_machine_;
};

using Facts = std::map<std::string, std::set<std::string>>;

// All but the weights, the runtime's version and the machine, which are what such sets differ in.
std::string pairing_key(const Record& record) {
  std::string key =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", record.model.name, record.runtime.name, record.device,
                  stored_precision(record.precision), record.threads, options_of(record));
  key += record.requested.signature().value_or("");
  for (const Axis* axis : further_axes())
    key += "\n" + axis->value_in(record.requested).value_or("");
  for (const StageRecord& stage : stages_in(record))
    key +=
        fmt::format("\n{} {} {} {}", stage.runtime, stage.device, stage.precision, stage.threads);
  for (const InputRecord& input : record.inputs) {
    key += "\n" + format_shape(input.shape);
    if (input.source.starts_with("given") && input.digest) key += *input.digest;
  }
  return key;
}

void note_facts(Facts& facts, const Record& record) {
  const Platform& platform = record.platform;
  const auto note = [&](const std::string& what, const std::string& value) {
    facts[what].insert(value.empty() ? "none" : value);
  };
  static const std::vector<Setting> settings = settings_for(Setting::of_machine);
  for (const Setting& setting : settings) note(setting.title, setting.value(record));
  if (platform.memory_bytes > 0) note("memory", format_bytes(platform.memory_bytes));
  note(record.runtime.name, record.runtime.version.value_or("unknown"));
  note(record.runtime.name + " build", record.runtime.build.value_or("unknown"));
  if (!record.placement) return;
  note(record.device, record.placement->device_name.value_or("unknown"));
  for (const auto& [name, version] : record.placement->versions) note(name, version);
}

// Without turns the errors do not cancel, so the interval spans both sets' ends, and as much again
// as the machine wanders.
Comparison compare(const Record& record, const Record& baseline, double wander) {
  const auto own_interval = [](const Record& of) -> stats::Interval {
    const Latency& latency = of.latency_ms.value();
    if (of.speed) return {latency.median, of.speed->own_low, of.speed->own_high};
    return {latency.median, latency.ci_low, latency.ci_high};
  };
  const stats::Interval here = own_interval(record);
  const stats::Interval there = own_interval(baseline);
  const stats::Interval ratio{here.estimate / there.estimate, here.low / there.high / wander,
                              here.high / there.low * wander};
  const double tolerance = record.method.tolerance;
  return {ratio.estimate, ratio.low, ratio.high, std::string(stats::verdict(ratio, tolerance)),
          ratio.relative_half_width() <= tolerance};
}

bool is_same_measurement(const Record& a, const Record& b) {
  return a.started_at == b.started_at && a.latency_ms->mean == b.latency_ms->mean;
}

// The newest of those that are most alike.
const Record* partner_of(const Record& record, const std::vector<const Record*>& candidates) {
  const auto likeness = [&](const Record* other) {
    return std::tuple(
        is_same_measurement(record, *other), other->platform.host == record.platform.host,
        other->target == record.target, other->platform.cpu == record.platform.cpu,
        other->platform.affinity == record.platform.affinity,
        other->method.pin_clocks == record.method.pin_clocks, other->sizes == record.sizes,
        other->model.path == record.model.path, other->runtime.version == record.runtime.version);
  };
  const Record* best = nullptr;
  for (const Record* candidate : candidates) {
    if (best == nullptr || likeness(candidate) >= likeness(best)) best = candidate;
  }
  return best;
}

std::vector<StoredComparison::Difference> differences_between(Facts before, Facts after) {
  std::vector<StoredComparison::Difference> differences;
  for (const auto& [what, values] : before) after.try_emplace(what);
  for (const auto& [what, values] : after) {
    const std::set<std::string>& earlier = before[what];
    if (earlier == values) continue;
    differences.push_back({what, {earlier.begin(), earlier.end()}, {values.begin(), values.end()}});
  }
  return differences;
}

}  // namespace

StoredComparison::StoredComparison(std::vector<Record> here, const std::vector<Record>& baseline)
    : records(std::move(here)), baseline_ms(records.size()) {
  std::map<std::string, std::vector<const Record*>> by_key;
  for (const Record& record : baseline) {
    if (record.latency_ms) by_key[pairing_key(record)].push_back(&record);
  }
  Wander machines;
  machines.learn_from(baseline);
  machines.learn_from(records);
  std::set<std::string> paired;
  Facts ours;
  Facts theirs;
  for (std::size_t i = 0; i < records.size(); ++i) {
    Record& record = records[i];
    record.versus_baseline.reset();
    for (const char* section : {ratios_section, layer_diff_section}) record.sections.erase(section);
    for (auto& [name, section] : record.sections) {
      if (section.contains("versus_baseline")) section["versus_baseline"] = nullptr;
    }
    const auto candidates = by_key.find(pairing_key(record));
    if (candidates != by_key.end()) paired.insert(candidates->first);
    if (!record.latency_ms || candidates == by_key.end()) {
      record.missing["versus_baseline"] = record.latency_ms ? "not in the baseline" : "it failed";
      continue;
    }
    const Record& partner = *partner_of(record, candidates->second);
    if (is_same_measurement(record, partner)) {
      record.missing["versus_baseline"] = "the same measurement is in both sets";
      continue;
    }
    const double of_machines = std::max(machines.of(record), machines.of(partner));
    wander = std::max(wander, of_machines);
    const bool lacks_launches =
        std::min(record.latency_ms->launches, partner.latency_ms->launches) < stats::fewest_rounds;
    record.versus_baseline = compare(
        record, partner, std::max(of_machines, lacks_launches ? stats::widest_launch_factor : 1));
    baseline_ms[i] = partner.latency_ms->median;
    note_facts(ours, record);
    note_facts(theirs, partner);
    if (record.model.digest == partner.model.digest) continue;
    ours["weights of " + record.model.name].insert(record.model.digest.substr(0, 8));
    theirs["weights of " + record.model.name].insert(partner.model.digest.substr(0, 8));
  }
  only_in_baseline = by_key.size() - paired.size();
  differences = differences_between(std::move(theirs), std::move(ours));
}

Json StoredComparison::json_fields() const {
  Json list = Json::array();
  for (const auto& [what, before, now] : differences) {
    list.push_back({{"what", what}, {"baseline", before}, {"here", now}});
  }
  return {{"differences", list}, {"only_in_baseline", only_in_baseline}, {"wander", wander - 1}};
}

}  // namespace infermeter
