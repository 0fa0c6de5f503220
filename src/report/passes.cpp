#include "analysis/settings.hpp"
#include "passes/spec.hpp"
#include "passes/wording.hpp"
#include "report/terminal.hpp"

namespace infermeter {

std::vector<Row> describe_passes(const Record& record) {
  std::vector<Row> lines;
  for (const PassSpec* pass : passes_by_position()) {
    if (pass->describe != nullptr) pass->describe(lines, record);
  }
  return lines;
}

std::string format_passes(const std::vector<Record>& records, Markup markup, bool compared) {
  const VaryingSettings settings(records);
  std::string text;
  for (const PassSpec* pass : passes_by_position()) {
    if (pass->tabulate == nullptr) continue;
    std::vector<Row> rows;
    PassRow row;
    for (std::size_t i = 0; i < records.size(); ++i) {
      if (!records[i].sections.contains(pass->field)) continue;
      row = pass->tabulate(records[i]);
      if (compared && row.has_ratio) {
        row.titles.insert(row.titles.end(), {"ratio", "95% interval", "verdict"});
        add_verdict(row.cells, row.versus_baseline, i == 0 ? "baseline" : "-");
      }
      row.cells.insert(row.cells.begin(), settings.rows[i].begin(), settings.rows[i].end());
      rows.push_back(row.cells);
    }
    if (rows.empty()) continue;
    const std::string alignment =
        std::string(settings.titles.size(), 'l') + std::string(row.titles.size() - 1, 'r');
    row.titles.insert(row.titles.begin(), settings.titles.begin(), settings.titles.end());
    rows.insert(rows.begin(), row.titles);
    text += "\n" + format_captioned(row.caption, rows, alignment, markup);
  }
  return text;
}

}  // namespace infermeter
