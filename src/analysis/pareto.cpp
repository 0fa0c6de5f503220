#include "analysis/pareto.hpp"

#include <algorithm>
#include <map>

#include "analysis/figures.hpp"
#include "analysis/ranking_figure.hpp"
#include "analysis/settings.hpp"
#include "base/error.hpp"
#include "base/lists.hpp"
#include "stats/ranking.hpp"

namespace infermeter {
namespace {

// The fastest of a point's repeats would be on the front by luck, so only the newest counts.
std::vector<Record> newest_of_each_point(std::vector<Record> records) {
  std::map<std::string, std::size_t> newest;
  for (std::size_t i = 0; i < records.size(); ++i) {
    const Record& record = records[i];
    newest[json_text(Json::array({record.requested, record.model.digest, runtime_of(record),
                                  machine_of(record), record.tags}))] = i;
  }
  std::vector<Record> kept;
  for (const auto& [point, i] : newest) {
    if (records[i].latency_ms) kept.push_back(std::move(records[i]));
  }
  return kept;
}

}  // namespace

std::vector<Record> pareto_front_of(std::vector<Record> records,
                                    const std::optional<AccuracyTable>& table) {
  if (records.empty()) return {};
  records = newest_of_each_point(std::move(records));
  if (table) table->require_unambiguous(records);
  const auto accuracy_of = [&](const Record& record) {
    return table ? table->of(record) : figure_named(accuracy_section).number(record);
  };
  std::map<Cell, std::vector<Record*>> by_labels;
  for (Record& record : records) {
    if (accuracy_of(record))
      by_labels[table ? Cell{} : in_section(accuracy_section, "/labels_digest")(record)].push_back(
          &record);
  }
  if (by_labels.empty())
    throw BadInput(
        "--pareto: no record has an accuracy. Measure with --data and --labels, or give theirs "
        "with --accuracy FILE.csv");
  const RankingFigure latency(records);
  const double sign = table && table->lower_is_better() ? 1 : -1;
  std::vector<Record> front;
  for (const auto& [labels, members] : by_labels) {
    const auto costs =
        transformed(members, [&](const Record* each) { return sign * accuracy_of(*each).value(); });
    const auto ms = transformed(members, [&](const Record* each) { return latency.of(*each); });
    for (const std::size_t i : stats::pareto_front(ms, costs)) {
      Record& record = front.emplace_back(std::move(*members[i]));
      if (table) record.sections[given_accuracy_section] = sign * costs[i];
    }
  }
  return front;
}

}  // namespace infermeter
