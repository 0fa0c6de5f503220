#include "report/series_table.hpp"

#include <algorithm>

#include "passes/wording.hpp"
#include "report/changes.hpp"

namespace infermeter {
namespace {

std::string version_of(const Series& series, const Record& record) {
  const std::optional<std::string> revision = series.revision_of(record);
  return revision ? short_id(*revision) : "#" + record.model.digest.substr(0, 6);
}

std::string table_of(const Series& series, const std::vector<Record>& records, Markup markup) {
  std::vector<Row> rows{{"revision", series.by_turns ? "committed" : "measured", "latency",
                         "change", "95% interval", "step", "subject"}};
  for (const auto& [i, ms, change, is_step, since] : series.entries) {
    const Commit commit =
        records[i].model.last_change.value_or(Commit{.subject = "(not committed)"});
    const std::string& when = series.by_turns ? commit.committed_at : records[i].started_at;
    rows.push_back({version_of(series, records[i]), when.substr(0, when.find('T')), format_ms(ms),
                    change ? format_change(change->ratio) : "",
                    change ? span_of(change->ci_low, change->ci_high, format_change) : "",
                    is_step ? change->verdict : "", fmt::format("{:.34}", commit.subject)});
  }
  const std::string caption =
      fmt::format("{}: {} version{}, {}", title_of(series, records), series.versions,
                  series.versions == 1 ? "" : "s",
                  series.by_turns ? "measured by turns" : "as they were stored");
  return format_captioned(caption, rows, "llrrr", markup);
}

Row findings_of(const Series& series, const std::vector<Record>& records) {
  Row lines;
  std::optional<double> largest_other;
  for (std::size_t at = 1; at < series.entries.size(); ++at) {
    const auto& [i, ms, change, is_step, since] = series.entries[at];
    if (!change) continue;
    if (!is_step) {
      largest_other =
          std::max({largest_other.value_or(0), change->ci_high - 1, 1 - change->ci_low});
      continue;
    }
    const std::optional<Commit>& commit = records[i].model.last_change;
    lines.push_back(fmt::format(
        "{} is {} than {}: {} ({}){}", version_of(series, records[i]), change->verdict,
        version_of(series, records[series.entries[since].record]), format_change(change->ratio),
        span_of(change->ci_low, change->ci_high, format_change),
        commit ? ". " + commit->subject : ""));
  }
  if (largest_other) {
    lines.push_back(fmt::format("No {}version is a clear step; the intervals allow up to {}.{}",
                                lines.empty() ? "" : "other ", format_percent(*largest_other),
                                series.by_turns ? "" : " --revisions finds smaller ones."));
  }
  if (series.off_the_branch > 0) {
    lines.push_back(fmt::format("Records of commits that this branch lacks are left out: {}.",
                                series.off_the_branch));
  }
  return lines;
}

}  // namespace

std::string format_series(const std::vector<Record>& records, Markup markup) {
  Row parts;
  for (const Series& series : series_of(records)) {
    parts.push_back(table_of(series, records, markup));
    std::string findings;
    for (const std::string& line : findings_of(series, records))
      findings +=
          (markup == Markup::markdown ? "- " + as_markdown_text(line) : one_line(line)) + "\n";
    if (!findings.empty()) parts.push_back(findings);
  }
  return join(parts, "\n");
}

}  // namespace infermeter
