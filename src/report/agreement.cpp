#include "report/agreement.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "report/settings.hpp"

namespace infermeter {
namespace {

std::string left_in_float(const ModelIdentity& model) {
  if (!model.float_operators) return "all";
  Row parts;
  for (const auto& [op, count] : *model.float_operators)
    parts.push_back(fmt::format("{} {}", count, op));
  return parts.empty() ? "none" : join(parts);
}

}  // namespace

std::string describe_check(const OutputCheck& check) {
  if (check.passed != true) return "not checked";
  return fmt::format("agree with {} within {:.2g} of their largest values", check.reference,
                     check.max_relative_error.value_or(0));
}

std::string format_twins(const std::vector<Record>& records, Markup markup) {
  const VaryingSettings settings(records);
  std::vector<Row> rows{
      {"against the first", "file", "output", "cosine", "SQNR", "operators in float"}};
  const auto size_of = [&](std::size_t i) {
    return format_bytes(static_cast<double>(records[i].model.size_bytes));
  };
  rows.push_back({settings.label(0), size_of(0), "", "", "", left_in_float(records[0].model)});
  for (std::size_t i = 1; i < records.size(); ++i) {
    if (!records[i].similarity) continue;
    Row row{settings.label(i), size_of(i), "", "", "", left_in_float(records[i].model)};
    for (const auto& [name, cosine, sqnr_db] : records[i].similarity->outputs) {
      row[2] = name;
      row[3] = fmt::format("{:.5f}", cosine);
      row[4] = sqnr_db ? fmt::format("{:.1f} dB", *sqnr_db) : cosine == 1 ? "exact" : "-";
      rows.push_back(std::exchange(row, Row(row.size())));
    }
  }
  return rows.size() > 2 ? "\n" + format_captioned("", rows, "lrlrr", markup) : "";
}

}  // namespace infermeter
