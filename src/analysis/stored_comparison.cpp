#include "analysis/stored_comparison.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include "analysis/settings.hpp"
#include "analysis/wander.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "stats/stopping.hpp"
#include "stats/verdict.hpp"

namespace infermeter {
namespace {

using Facts = std::map<std::string, std::set<std::string>>;

// All but the weights, the runtime's version and the machine, which are what such sets differ in.
std::string pairing_key(const Record& record) {
  std::string key =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", record.model.name, record.runtime.name, record.device,
                  record.precision, record.threads, options_of(record));
  key += record.requested.signature().value_or("");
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
  note("host", platform.host);
  note("target", record.target);
  note("cpu", platform.cpu);
  note("architecture", platform.architecture);
  note("cores", std::to_string(platform.cores));
  note("usable cores", fmt::format("{}", fmt::join(platform.affinity, " ")));
  note("governor", platform.governor.value_or("none"));
  note("power mode", platform.power_mode.value_or("none"));
  note("clocks", clocks_of(record));
  note("limits", limits_of(record));
  note("variables", variables_of(record));
  note("os", platform.os);
  note("kernel", platform.kernel);
  if (platform.memory_bytes > 0)
    note("memory", format_bytes(static_cast<double>(platform.memory_bytes)));
  note("infermeter", record.infermeter_version);
  note(record.runtime.name, record.runtime.version.value_or("unknown"));
  note(record.runtime.name + " build", record.runtime.build.value_or("unknown"));
  if (!record.placement) return;
  note(record.device, record.placement->device_name.value_or("unknown"));
  for (const auto& [name, version] : record.placement->versions) note(name, version);
}

// Without turns the errors do not cancel, so the interval spans both sides' ends, and as much again
// as the machine wanders.
Comparison compare(const Record& record, const Latency& baseline, double wander) {
  const Latency& here = record.latency_ms.value();
  const stats::Interval ratio{here.median / baseline.median,
                              here.ci_low / baseline.ci_high / wander,
                              here.ci_high / baseline.ci_low * wander};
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
    record.versus_baseline =
        compare(record, *partner.latency_ms,
                std::max(of_machines, lacks_launches ? stats::widest_launch_factor : 1));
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

std::string StoredComparison::format(Markup markup) const {
  const VaryingSettings settings(records);
  std::vector<Row> rows{settings.titles};
  rows[0].insert(rows[0].end(), {"baseline", "median", "ratio", "interval", "verdict"});
  for (std::size_t i = 0; i < records.size(); ++i) {
    Row& row = rows.emplace_back(settings.rows[i]);
    row.push_back(baseline_ms[i] ? format_ms(*baseline_ms[i]) : "-");
    row.push_back(records[i].latency_ms ? format_ms(records[i].latency_ms->median) : "-");
    if (const auto& versus = records[i].versus_baseline) {
      row.insert(row.end(), {fmt::format("{:.3f}", versus->ratio),
                             fmt::format("{:.3f} to {:.3f}", versus->ci_low, versus->ci_high),
                             versus->verdict});
    } else {
      row.insert(row.end(), {"-", "-", records[i].missing.at("versus_baseline")});
    }
  }
  std::string table = format_captioned(shared_settings(records), rows,
                                       std::string(settings.titles.size(), 'l') + "rrrr", markup);
  if (std::count(baseline_ms.begin(), baseline_ms.end(), std::nullopt) == std::ssize(baseline_ms))
    return table + "\nNo point could be compared.\n";
  table += fmt::format(
      "\nThe sets did not take turns, so an interval includes up to {} by which a machine may "
      "wander.\n",
      format_percent(wander - 1));
  if (differences.empty())
    return table + "\nNothing that is recorded differed between their machines.\n";
  rows = {{"what differed", "baseline", "here"}};
  for (const auto& [what, before, now] : differences)
    rows.push_back({what, join(before), join(now)});
  return table + "\n" + format_captioned("", rows, "", markup);
}

Json StoredComparison::json_fields() const {
  Json list = Json::array();
  for (const auto& [what, before, now] : differences) {
    list.push_back({{"what", what}, {"baseline", before}, {"here", now}});
  }
  return {{"differences", list}, {"only_in_baseline", only_in_baseline}, {"wander", wander - 1}};
}

}  // namespace infermeter
