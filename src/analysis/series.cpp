#include "analysis/series.hpp"

#include <algorithm>
#include <map>

#include "analysis/settings.hpp"
#include "base/lists.hpp"
#include "stats/descriptive.hpp"
#include "stats/interval.hpp"

namespace infermeter {
namespace {

using Positions = std::vector<std::size_t>;

// What a commit can change, such as the precision, is left out. So is the host's name, since each
// job of a hosted runner has another.
std::string key_of(const Record& record) {
  if (const auto version = record.section<Version>(version_section)) return version->series;
  Point point = record.requested;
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
  return {transformed(by_position, [](const auto& entry) { return entry.second; }), true,
          static_cast<int>(by_position.size())};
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

// A gate measures an old commit again and again, and its records belong at that commit's time.
std::vector<Positions> versions_among(Positions members, const std::vector<Record>& records) {
  const auto version_key = [&](std::size_t i) {
    return records[i].model.digest + revision_of(records[i]).value_or("");
  };
  std::map<std::string, std::size_t> first_seen;
  for (const std::size_t i : members) first_seen.try_emplace(version_key(i), i);
  std::ranges::stable_sort(members, {}, [&](std::size_t i) {
    const std::optional<Commit>& commit = records[i].model.commit;
    return commit ? std::pair(commit->committed_at, first_seen[version_key(i)])
                  : std::pair(records[i].started_at, i);
  });
  std::vector<Positions> versions;
  for (const std::size_t i : members) {
    if (versions.empty() || records[versions.back()[0]].model.digest != records[i].model.digest)
      versions.emplace_back();
    versions.back().push_back(i);
  }
  // A version that was measured before it was committed goes by its commit.
  for (Positions& version : versions)
    std::ranges::stable_partition(
        version, [&](std::size_t i) { return records[i].model.commit.has_value(); });
  return versions;
}

Series stored_series(const Positions& members, const std::vector<Record>& records) {
  const std::vector<Positions> versions = versions_among(members, records);
  Series series{.versions = static_cast<int>(versions.size())};
  for (std::size_t at = 0; at < versions.size(); ++at) {
    for (const std::size_t i : versions[at]) {
      Series::Entry& entry =
          series.entries.emplace_back(Series::Entry{i, records[i].latency_ms->median});
      if (at == 0 || i != versions[at][0]) continue;
      entry.change = compare_versions(versions[at], versions[at - 1], records);
      entry.is_step = has({"slower", "faster"}, entry.change->verdict);
    }
  }
  return series;
}

}  // namespace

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
  for (const auto& [i, ms, change, is_step] : series.entries) {
    const Record& record = records[i];
    const std::optional<Commit>& commit = record.model.commit;
    if (is_step) {
      json["changes"].push_back(
          {{"revision", revision_of(record)},
           {"ratio", change->ratio},
           {"ci_low", change->ci_low},
           {"ci_high", change->ci_high},
           {"since", json["points"].empty() ? Json() : json["points"].back()["revision"]},
           {"point", json["points"].size()}});
    }
    json["points"].push_back({{"revision", revision_of(record)},
                              {"started_at", record.started_at},
                              {"ms", ms},
                              {"subject", commit ? Json(commit->subject) : Json()},
                              {"digest", record.model.digest},
                              {"index", i}});
  }
  return json;
}

}  // namespace infermeter
