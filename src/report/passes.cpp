#include "analysis/settings.hpp"
#include "passes/spec.hpp"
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
    const PassTable table = pass->tabulate(records, compared);
    std::vector<Row> rows{settings.titles};
    rows[0].insert(rows[0].end(), table.titles.begin(), table.titles.end());
    for (std::size_t i = 0; i < records.size(); ++i) {
      if (table.rows[i].empty()) continue;
      Row& row = rows.emplace_back(settings.rows[i]);
      row.insert(row.end(), table.rows[i].begin(), table.rows[i].end());
    }
    const std::string alignment =
        std::string(settings.titles.size(), 'l') + std::string(table.titles.size() - 1, 'r');
    if (rows.size() > 1) text += "\n" + format_captioned(table.caption, rows, alignment, markup);
  }
  return text;
}

}  // namespace infermeter
