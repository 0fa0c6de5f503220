#include <algorithm>

#include <fmt/core.h>

#include "analysis/settings.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "passes/wording.hpp"
#include "report/terminal.hpp"

namespace infermeter {
namespace {

std::string left_in_float(const Record& record) {
  const ModelIdentity& model = record.model;
  if (record.missing.contains("model.float_operators")) return "unknown";
  if (!model.float_operators) return "all";
  Row parts;
  for (const auto& [op, count] : *model.float_operators)
    parts.push_back(fmt::format("{} {}", count, op));
  return parts.empty() ? "none" : join(parts);
}

std::string format_fidelity(const std::vector<Record>& records, Markup markup) {
  const VaryingSettings settings(records);
  std::vector<Row> rows{{"on the baseline's tokens", "same top token", "KL divergence", "cosine"}};
  for (std::size_t i = 0; i < records.size(); ++i) {
    const std::optional<Similarity>& similarity = records[i].similarity;
    if (!similarity) continue;
    rows.push_back({settings.label(i), or_dash(similarity->top1_agreement, format_percent),
                    or_dash(similarity->kl_divergence,
                            [](double nats) { return fmt::format("{:.3g} nats", nats); }),
                    fmt::format("{:.5f}", similarity->cosine)});
  }
  return rows.size() > 1 ? "\n" + format_captioned("", rows, "lrrr", markup) : "";
}

}  // namespace

std::string describe_check(const OutputCheck& check) {
  if (check.passed != true) return "not checked";
  return fmt::format("agree with {} within {:.2g} of their largest values", check.reference,
                     check.max_relative_error.value_or(0));
}

std::string format_twins(const std::vector<Record>& records, Markup markup) {
  if (records.at(0).requested.generates()) return format_fidelity(records, markup);
  const VaryingSettings settings(records);
  std::vector<Row> rows{{"against the first", "file", "output", "cosine", "SQNR", "worst sample",
                         "operators in float"}};
  const auto has_twins = [&](std::size_t i) {
    return std::ranges::any_of(records, [&](const Record& other) {
      return other.similarity &&
             other.versus_baseline.value_or(Comparison{}).index.value_or(0) == i;
    });
  };
  for (std::size_t i = 0; i < records.size(); ++i) {
    const Record& record = records[i];
    const std::string size = format_bytes(record.model.size_bytes);
    Row row{settings.label(i), size, "", "", "", "", left_in_float(record)};
    if (!record.similarity) {
      if (has_twins(i)) rows.push_back(row);
      continue;
    }
    if (const auto worst = record.similarity->worst_cosine) row[5] = fmt::format("{:.5f}", *worst);
    for (const auto& [name, cosine, sqnr_db] : record.similarity->outputs) {
      row[2] = name;
      row[3] = fmt::format("{:.5f}", cosine);
      row[4] = sqnr_db ? fmt::format("{:.1f} dB", *sqnr_db) : cosine == 1 ? "exact" : "-";
      rows.push_back(std::exchange(row, Row(row.size())));
    }
  }
  return rows.size() > 2 ? "\n" + format_captioned("", rows, "lrlrrr", markup) : "";
}

}  // namespace infermeter
