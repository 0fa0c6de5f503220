#include "report/changes.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/allowance.hpp"
#include "analysis/figures.hpp"
#include "analysis/settings.hpp"
#include "base/lists.hpp"
#include "base/units.hpp"
#include "passes/spec.hpp"
#include "passes/wording.hpp"
#include "record/layer_diff.hpp"

namespace infermeter {
namespace {

constexpr std::size_t most_changed_layers = 10;
constexpr std::size_t most_changed_modules = 20;

std::string format_delta(double ms) {
  return ms == 0 ? "0" : (ms < 0 ? "-" : "+") + format_ms(std::fabs(ms));
}

std::string format_time(double ms) { return ms > 0 ? format_ms(ms) : format_delta(ms); }

std::string figure_in(const Figure& figure, const Record& record) {
  std::optional<double> value = figure.number(record);
  // A server's throughput, which the ratio is of, is not the record's own.
  if (record.sections.contains(serving_section) && figure.unit == Unit::per_second) {
    const Estimates all = estimates_of(record);
    const auto found = std::ranges::find(all, figure.name, &Estimate::figure);
    if (found != all.end()) value = found->value;
  }
  return value ? format_in(figure.unit, *value) : "-";
}

// Of several models, the first one's further settings are set against its own first, and that is
// no part of the change.
bool is_part_of_change(const Record& record, const std::vector<Record>& records) {
  const auto is_of_first_model = [&](const Record& each) {
    return each.requested.model == records[0].requested.model;
  };
  return record.versus_baseline &&
         (!is_of_first_model(record) || std::ranges::all_of(records, is_of_first_model));
}

std::string inputs_of(const Record& record) {
  return join(transformed(record.inputs,
                          [](const InputRecord& input) { return format_shape(input.shape); }));
}

// The first four are always shown, under these titles.
std::vector<std::pair<std::string, std::string>> figures_to_show(const Record& record) {
  std::vector<std::pair<std::string, std::string>> shown{{"median", "latency"},
                                                         {"memory", "peak memory"},
                                                         {"load", "load time"},
                                                         {"size", "file size"}};
  const Json ratios = record.section<Json>(ratios_section).value_or(Json::object());
  for (const auto& [name, ratio] : ratios.items()) {
    if (has({"memory", "load", "size"}, name)) continue;
    shown.emplace_back(name, name == "loaded" ? "loaded memory" : join(split(name, '_'), " "));
  }
  return shown;
}

std::optional<Comparison> ratio_in(const Record& record, const std::string& figure) {
  if (figure == "median") return record.versus_baseline;
  const Json ratios = record.section<Json>(ratios_section).value_or(Json::object());
  return ratios.contains(figure) ? std::optional(ratios[figure].get<Comparison>()) : std::nullopt;
}

std::string similarity_of(const Record& record, const Record& baseline) {
  if (record.similarity) return fmt::format("{:.5f}", record.similarity->cosine);
  return record.model.digest == baseline.model.digest ? "the same file" : "not comparable";
}

std::vector<Row> figure_rows(const Record& record, const Record& baseline) {
  std::vector<Row> rows{{"figure", "old", "new", "change", "95% interval", "verdict"}};
  for (const auto& [name, title] : figures_to_show(record)) {
    const Figure& figure = figure_named(name);
    Row& row =
        rows.emplace_back(Row{title, figure_in(figure, baseline), figure_in(figure, record)});
    if (const auto fallen = most_fallen_stage(record, baseline); fallen && name == accuracy_section)
      row = {"accuracy of " + fallen->second.name, format_score(fallen->first.accuracy.value()),
             format_score(fallen->second.accuracy.value())};
    const std::optional<Comparison> ratio = ratio_in(record, name);
    if (!ratio) continue;
    row.insert(row.end(), {format_change(ratio->ratio),
                           ratio->ci_low == ratio->ci_high
                               ? "exact"
                               : span_of(ratio->ci_low, ratio->ci_high, format_change),
                           ratio->verdict});
  }
  if (inputs_of(record) != inputs_of(baseline))
    rows.push_back({"input shapes", inputs_of(baseline), inputs_of(record)});
  rows.push_back({"output similarity", "", similarity_of(record, baseline)});
  return rows;
}

std::string format_new(const Record& record, const std::string& label, Markup markup) {
  std::vector<Row> rows{{"figure", "new"}};
  for (const auto& [name, title] : figures_to_show(record))
    rows.push_back({title, figure_in(figure_named(name), record)});
  return format_captioned(fmt::format("{} on {}: {}.", label, shared_settings({record}),
                                      record.missing.at("versus_baseline")),
                          rows, "lr", markup);
}

// A row's MACs are those of one sample, and `batches` is the ratio of the two batch sizes.
std::string cause_of(const LayerDifference& row, double batches) {
  if (row.kind == "conversion" && row.baseline_kernels.empty()) return "inserted";
  if (row.kind == "conversion" && row.kernels.empty()) return "dropped";
  if (row.kind == "added" || row.kind == "removed" || row.kind == "unmapped") return row.kind;
  Row causes;
  if (row.macs > 0 && row.baseline_macs > 0) {
    const double work =
        batches * static_cast<double>(*row.macs) / static_cast<double>(*row.baseline_macs);
    if (work != 1) causes.push_back(fmt::format("{:.3g}× MACs", work));
  }
  if (row.precision && row.baseline_precision && row.precision != row.baseline_precision)
    causes.push_back(fmt::format("{} to {}", *row.baseline_precision, *row.precision));
  if (causes.empty() && row.kernels.size() != row.baseline_kernels.size())
    causes.push_back(
        fmt::format("{} to {} kernels", row.baseline_kernels.size(), row.kernels.size()));
  return join(causes);
}

// The times of some rows together.
struct Total {
  std::string name;
  double baseline_ms = 0;
  double ms = 0;

  void add(const LayerDifference& row) {
    baseline_ms += row.baseline_ms;
    ms += row.ms;
  }
  Row cells() const {
    return {name, format_time(baseline_ms), format_time(ms), format_delta(ms - baseline_ms)};
  }
};

std::vector<Row> layer_rows_of(const LayerDiff& diff, double batches) {
  std::vector<Row> rows{
      {"layer", "old", "new", "change", "95% interval", "verdict", "what differs"}};
  const auto add = [&](const LayerDifference& row) {
    rows.push_back({row.name, format_time(row.baseline_ms), format_time(row.ms),
                    format_delta(row.delta_ms), span_of(row.ci_low, row.ci_high, format_delta),
                    row.verdict, cause_of(row, batches)});
  };
  const std::size_t layers = diff.size() - 1;
  const std::size_t listed = layers > most_changed_layers + 1 ? most_changed_layers : layers;
  Total others{fmt::format("{} others", layers - listed)};
  Total whole{"whole model"};
  for (std::size_t i = 0; i < diff.size(); ++i) {
    whole.add(diff[i]);
    if (i < listed) add(diff[i]);
    if (i >= listed && i < layers) others.add(diff[i]);
  }
  if (listed < layers) rows.push_back(others.cells());
  add(diff.back());
  rows.push_back(whole.cells());
  return rows;
}

std::vector<Row> module_rows_of(const LayerDiff& diff, int depth) {
  std::vector<Total> totals;
  for (const LayerDifference& row : diff) {
    const std::string name =
        row.kind == "unattributed" ? row.name : group_name(row.module, row.kind, depth);
    auto total = std::ranges::find(totals, name, &Total::name);
    if (total == totals.end()) total = totals.insert(total, {name});
    total->add(row);
  }
  std::ranges::stable_sort(totals, std::greater(), [](const Total& total) {
    return std::fabs(total.ms - total.baseline_ms);
  });
  std::vector<Row> rows{{"module", "old", "new", "change"}};
  for (; totals.size() > most_changed_modules + 1; totals.pop_back()) {
    Total& others = totals[most_changed_modules];
    others = {"the others", others.baseline_ms + totals.back().baseline_ms,
              others.ms + totals.back().ms};
  }
  for (const Total& total : totals) rows.push_back(total.cells());
  return rows;
}

}  // namespace

std::string format_change(double ratio) {
  return (ratio < 1 ? "-" : "+") + format_percent(std::fabs(ratio - 1));
}

std::string format_changes(const std::vector<Record>& records, Markup markup) {
  const VaryingSettings settings(records);
  Row parts;
  for (std::size_t i = 0; i < records.size(); ++i) {
    const Record& record = records[i];
    if (record.latency_ms && has_warning(record, "new_model"))
      parts.push_back(format_new(record, settings.rows[i][0], markup));
    if (!is_part_of_change(record, records)) continue;
    const std::size_t baseline = record.versus_baseline->index.value();
    parts.push_back(
        format_captioned(fmt::format("{} against {}, on {}", settings.label(i),
                                     settings.label(baseline), shared_settings(records)),
                         figure_rows(record, records[baseline]), "lrrrrl", markup));
  }
  if (std::ranges::any_of(records,
                          [](const Record& each) { return each.versus_baseline.has_value(); }))
    parts.emplace_back(
        "A change is paired turn by turn, so it is surer than the two medians beside it.\n");
  return join(parts, "\n");
}

std::string format_layer_diffs(const std::vector<Record>& records, Markup markup) {
  const VaryingSettings settings(records);
  std::string text;
  for (std::size_t i = 0; i < records.size(); ++i) {
    const Record& record = records[i];
    const auto diff = record.section<LayerDiff>(layer_diff_section);
    if (!diff) continue;
    const std::size_t baseline = record.versus_baseline.value().index.value();
    const double batches =
        static_cast<double>(record.batch) / static_cast<double>(records[baseline].batch);
    text += "\n" + format_captioned(fmt::format("The layers that changed most from {} to {}",
                                                settings.label(baseline), settings.label(i)),
                                    layer_rows_of(*diff, batches), "nrrrrll", markup);
    if (!record.method.asks(group_option)) continue;
    const int depth = depth_of_groups(record.layers.value(), record.method.passes.at(group_option));
    text += "\n" + format_captioned("", module_rows_of(*diff, depth), "nrrr", markup);
  }
  return text;
}

}  // namespace infermeter
