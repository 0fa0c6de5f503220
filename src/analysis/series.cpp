#include "analysis/series.hpp"

#include <algorithm>
#include <map>

#include "analysis/settings.hpp"
#include "base/lists.hpp"
#include "prepare/git/checkout.hpp"
#include "stats/descriptive.hpp"
#include "stats/interval.hpp"

namespace infermeter {
namespace {

using Positions = std::vector<std::size_t>;

// What a commit can change, such as the precision, is left out. So is the host's name, since each
// job of a hosted runner has another.
std::string key_of(const Record& record) {
  if (const auto version = record.section<Version>(version_section)) return version->series;
  Point point = without_models(record.requested);
  point.model = record.model.path.value_or(record.model.name);
  const Platform& platform = record.platform;
  return json_text(Json::array({point, runtime_of(record), platform.cpu, platform.affinity,
                                platform.governor, platform.power_mode, clocks_of(record),
                                limits_of(record), variables_of(record)}));
}

Series series_by_turns(const Positions& members, const std::vector<Record>& records) {
  std::map<int, Series::Entry> by_position;
  for (const std::size_t i : members) {
    const Version version = records[i].sections.at(version_section);
    by_position[version.position] = {i, version.ms, records[i].versus_baseline, version.is_step};
  }
  Series series{.by_turns = true, .versions = static_cast<int>(by_position.size())};
  for (auto& [position, entry] : by_position) {
    // A filter may have left out the version that the first was set against.
    if (series.entries.empty())
      entry = {entry.record, entry.ms};
    else
      entry.since = series.entries.size() - 1;
    series.entries.push_back(entry);
  }
  return series;
}

// Each measurement's interval has the machine's wander, and without turns that does not cancel.
Comparison compare_versions(const Positions& own, const Positions& before,
                            const std::vector<Record>& records) {
  const auto typical = [&](const Positions& members, double Latency::*figure) {
    return stats::median(
        transformed(members, [&](std::size_t i) { return records[i].latency_ms.value().*figure; }));
  };
  const stats::Interval ratio{typical(own, &Latency::median) / typical(before, &Latency::median),
                              typical(own, &Latency::ci_low) / typical(before, &Latency::ci_high),
                              typical(own, &Latency::ci_high) / typical(before, &Latency::ci_low)};
  return {ratio.estimate, ratio.low, ratio.high,
          std::string(stats::verdict(ratio, records[own.back()].method.tolerance))};
}

// Returns the place of each commit of the records that the branch has, or none if it has none.
std::map<std::string, std::size_t> places_on_branch(const Positions& members,
                                                    const std::vector<Record>& records) {
  std::set<std::string> commits;
  for (const std::size_t i : members) {
    if (const auto& commit = records[i].model.last_change) commits.insert(commit->id);
  }
  std::map<std::string, std::size_t> places;
  if (commits.size() < 2) return places;
  for (const std::string& commit : git::lineage_at(records[members[0]].model.path.value())) {
    if (commits.contains(commit)) places.emplace(commit, places.size());
  }
  return places;
}

// A gate measures an old commit again and again, and its records belong at that commit's time. A
// rebase gives many commits one date, and need not keep dates in order, so their places come first.
void put_in_order(Positions& members, const std::vector<Record>& records) {
  const std::map<std::string, std::size_t> places = places_on_branch(members, records);
  const auto commit_of = [&](std::size_t i) { return records[i].model.last_change; };
  std::erase_if(members, [&](std::size_t i) {
    return commit_of(i) && !places.empty() && !places.contains(commit_of(i)->id);
  });
  std::ranges::stable_sort(members, {}, [&](std::size_t i) {
    return commit_of(i) && !places.empty() ? places.at(commit_of(i)->id) : 0;
  });
  std::map<std::size_t, std::pair<std::string, std::size_t>> keys;
  std::map<std::string, std::size_t> first_seen;
  std::string date;
  for (const std::size_t i : members) {
    const std::optional<Commit> commit = commit_of(i);
    if (commit) date = places.empty() ? commit->committed_at : std::max(date, commit->committed_at);
    keys[i] =
        commit
            ? std::pair(date, first_seen.try_emplace(commit->id, first_seen.size()).first->second)
            : std::pair(records[i].started_at, members.size());
  }
  std::ranges::stable_sort(members, {}, [&](std::size_t i) { return keys[i]; });
}

std::vector<Positions> versions_among(const Positions& members,
                                      const std::vector<Record>& records) {
  std::vector<Positions> versions;
  for (const std::size_t i : members) {
    if (versions.empty() || records[versions.back()[0]].model.digest != records[i].model.digest)
      versions.emplace_back();
    versions.back().push_back(i);
  }
  // A version that was measured before it was committed goes by its commit.
  for (Positions& version : versions)
    std::ranges::stable_sort(version, {},
                             [&](std::size_t i) { return !records[i].model.last_change; });
  return versions;
}

// An experiment that was never committed is no baseline for the next commit.
Series stored_series(const Positions& all, const std::vector<Record>& records) {
  Positions members = all;
  put_in_order(members, records);
  const std::vector<Positions> versions = versions_among(members, records);
  Series series{.versions = static_cast<int>(versions.size()),
                .off_the_branch = all.size() - members.size()};
  const auto is_committed = [&](const Positions& version) {
    return records[version[0]].model.last_change.has_value();
  };
  const Positions* baseline = nullptr;
  std::size_t since = 0;
  for (const Positions& version : versions) {
    const std::size_t first = series.entries.size();
    for (const std::size_t i : version)
      series.entries.push_back({i, records[i].latency_ms->median});
    if (baseline != nullptr &&
        records[version[0]].model.digest != records[baseline->at(0)].model.digest) {
      Series::Entry& entry = series.entries[first];
      entry.change = compare_versions(version, *baseline, records);
      entry.is_step = is_step(*entry.change, records[version[0]].method.tolerance);
      entry.since = since;
    }
    if (baseline != nullptr && is_committed(*baseline) && !is_committed(version)) continue;
    baseline = &version;
    since = first;
  }
  return series;
}

}  // namespace

bool is_step(const Comparison& change, double tolerance) {
  return change.ci_low > 1 + tolerance || change.ci_high < 1 - tolerance;
}

std::optional<std::string> Series::revision_of(const Record& record) const {
  const ModelIdentity& model = record.model;
  return by_turns || !model.last_change ? model.revision : model.last_change->id;
}

std::vector<Series> series_of(const std::vector<Record>& records) {
  std::map<std::string, std::size_t> places;
  std::vector<Positions> groups;
  for (std::size_t i = 0; i < records.size(); ++i) {
    if (!records[i].latency_ms) continue;
    const auto [place, is_new] = places.try_emplace(key_of(records[i]), groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(i);
  }
  return transformed(groups, [&](const Positions& members) {
    const bool by_turns = records[members[0]].sections.contains(version_section);
    return (by_turns ? series_by_turns : stored_series)(members, records);
  });
}

std::string title_of(const Series& series, const std::vector<Record>& records) {
  const Record& newest = records[series.entries.back().record];
  const std::vector<Record> ends{records[series.entries.front().record], newest};
  return fmt::format("{} on {}{}", one_line(newest.model.name), shared_settings(ends),
                     newest.target == "local" ? "" : ", at " + newest.target);
}

Json json_of(const Series& series, const std::vector<Record>& records) {
  Json json{{"title", title_of(series, records)},
            {"by_turns", series.by_turns},
            {"points", Json::array()},
            {"changes", Json::array()}};
  for (const auto& [i, ms, change, is_step, since] : series.entries) {
    const Record& record = records[i];
    const std::optional<Commit>& commit = record.model.last_change;
    if (is_step) {
      json["changes"].push_back({{"revision", series.revision_of(record)},
                                 {"ratio", change->ratio},
                                 {"ci_low", change->ci_low},
                                 {"ci_high", change->ci_high},
                                 {"since", json["points"].at(since)["revision"]},
                                 {"point", json["points"].size()}});
    }
    json["points"].push_back({{"revision", series.revision_of(record)},
                              {"started_at", record.started_at},
                              {"ms", ms},
                              {"subject", commit ? Json(commit->subject) : Json()},
                              {"digest", record.model.digest},
                              {"index", i}});
  }
  return json;
}

}  // namespace infermeter
