#include "analysis/settings.hpp"
#include "base/units.hpp"
#include "passes/wording.hpp"
#include "report/terminal.hpp"

namespace infermeter {

std::string format_stored_comparison(const StoredComparison& comparison, Markup markup) {
  const auto& [records, baseline_ms, differences, only_in_baseline, wander] = comparison;
  const VaryingSettings settings(records);
  std::vector<Row> rows{settings.titles};
  rows[0].insert(rows[0].end(), {"baseline", "median", "ratio", "interval", "verdict"});
  for (std::size_t i = 0; i < records.size(); ++i) {
    Row& row = rows.emplace_back(settings.rows[i]);
    row.push_back(baseline_ms[i] ? format_ms(*baseline_ms[i]) : "-");
    row.push_back(records[i].latency_ms ? format_ms(records[i].latency_ms->median) : "-");
    const auto& versus = records[i].versus_baseline;
    add_verdict(row, versus, versus ? "" : records[i].missing.at("versus_baseline").c_str());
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

}  // namespace infermeter
