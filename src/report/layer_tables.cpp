#include "report/layer_tables.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "analysis/settings.hpp"
#include "base/machine/device_kind.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "passes/spec.hpp"
#include "passes/wording.hpp"
#include "report/terminal.hpp"

namespace infermeter {
namespace {

std::string bar_of(double fraction) {
  constexpr std::array ends{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  constexpr int width = 10;
  const auto eighths = std::lround(std::clamp(fraction, 0.0, 1.0) * width * 8);
  std::string bar;
  for (long full = 0; full < eighths / 8; ++full) bar += "█";
  return bar + ends.at(eighths % 8);
}

std::string type_cell(const Layer& layer) {
  if (layer.kind == "block") return fmt::format("(block of {})", layer.nodes.size());
  if (layer.kind == "conversion") return layer.op + " (inserted)";
  if (layer.kind == "unmapped") return layer.op + " (unmapped)";
  if (layer.kind == "no_kernel") return layer.op + " (no kernel)";
  const bool is_fused = layer.nodes.size() > 1 && !layer.other_ops.empty();
  return layer.op + (is_fused ? fmt::format(" +{}", layer.nodes.size() - 1) : "") +
         (layer.runs > 1 ? fmt::format(" ×{:.0f}", *layer.runs) : "");
}

std::string signed_ms(double ms) {
  return ms == 0 ? "0" : (ms < 0 ? "-" : "") + format_ms(std::fabs(ms));
}
std::string share_cell(std::optional<double> share) {
  return share ? fmt::format("{:.1f}%", 100 * *share) : "-";
}
std::string count_cell(std::optional<double> count) {
  return count > 0 ? format_count(*count) : "-";
}

std::string bound_cell(const Layer& layer) {
  if (!layer.of_roof || layer.bound == "overhead") return layer.bound.value_or("-");
  return fmt::format("{} {:.0f}%", layer.bound.value(), 100 * *layer.of_roof);
}

// The positions of the slowest so many, in their own order.
std::vector<std::size_t> slowest(const std::vector<Layer>& layers,
                                 std::optional<std::size_t> count) {
  std::vector<std::size_t> shown(layers.size());
  std::iota(shown.begin(), shown.end(), 0);
  if (!count || *count >= layers.size()) return shown;
  std::ranges::stable_sort(shown, std::greater(), [&](std::size_t i) { return layers[i].ms; });
  shown.resize(*count);
  std::ranges::sort(shown);
  return shown;
}

bool uploads_weights(const Record* record) { return kind_of_device(record->device).is_on_usb; }

std::string whole_cell(const Record& record) {
  return record.latency_ms ? format_ms(record.latency_ms->median)
                           : std::string(status_name(record.status));
}

std::string list_failures(const std::vector<const Record*>& records, const Row& labels,
                          Markup markup) {
  std::vector<Row> rows{{"not run", "on", "reason"}};
  for (std::size_t i = 0; i < records.size(); ++i) {
    for (const Layer& layer : records[i]->layers.value()) {
      if (layer.error) rows.push_back({layer.name, labels[i], *layer.error});
    }
  }
  return rows.size() == 1 ? "" : "\n" + format_captioned("", rows, "n", markup);
}

std::string format_types(const Record& record, Markup markup) {
  const std::vector<TypeTotal> totals = totals_by_type(record.layers.value());
  const std::optional<double> whole =
      record.layer_pass->isolated ? total_ms(*record.layers) : record.latency_ms->median;
  std::vector<Row> rows{{"type", "layers", "time", "share", "", "MACs"}};
  for (const auto& [op, layers, ms, macs] : totals) {
    rows.push_back({op, std::to_string(layers), signed_ms(ms),
                    share_cell(whole ? std::optional(ms / *whole) : std::nullopt),
                    bar_of(ms > 0 ? ms / totals[0].ms : 0), count_cell(macs)});
  }
  return format_captioned("", rows, "lrrrlr", markup);
}

std::string format_groups(const Record& record, Markup markup) {
  const auto groups = record.section<std::vector<LayerGroup>>(groups_section);
  if (!groups || groups->empty()) return "";
  const double longest = std::ranges::max(*groups, {}, &LayerGroup::ms).ms;
  std::vector<Row> rows{{"module", "layers", "time", "share", ""}};
  for (const auto& [name, ms, share, layers] : *groups) {
    rows.push_back({name, std::to_string(layers), signed_ms(ms), share_cell(share),
                    bar_of(ms > 0 ? ms / longest : 0)});
  }
  return "\n" + format_captioned("", rows, "nrrrb", markup);
}

std::string caption_of(const Record& record) {
  const LayerPass& pass = record.layer_pass.value();
  std::string how = fmt::format(
      "{}, over {} launches",
      pass.isolated ? "Each layer as a model of its own" : "Layers in place", pass.launches);
  if (pass.event_cost_us)
    how += fmt::format("; the profiler's {:.2f} µs for each kernel is {}",
                       std::fabs(*pass.event_cost_us),
                       *pass.event_cost_us < 0 ? "given back" : "taken off");
  if (const auto roofs = record.section<Roofs>(roofs_section)) {
    how += fmt::format(". The roofs are {} GMAC/s{}, {} GB/s in the cache and {} GB/s in memory",
                       format_count(roofs->gmac_per_s),
                       roofs->int8_gmac_per_s
                           ? fmt::format(" ({} in int8)", format_count(*roofs->int8_gmac_per_s))
                           : "",
                       format_count(roofs->cache_gb_per_s), format_count(roofs->memory_gb_per_s));
  }
  return fmt::format("{} on {}. {}.", one_line(record.model.name), shared_settings({record}), how);
}

Row cells_of(const Layer& layer, double longest) {
  return {layer.within ? "↳ " + layer.name : layer.name,
          type_cell(layer),
          layer.device,
          layer.ms ? signed_ms(*layer.ms) : "not run",
          layer.ms ? signed_ms(*layer.ci_low) + " to " + signed_ms(*layer.ci_high) : "",
          share_cell(layer.share),
          bar_of(layer.ms > 0 ? *layer.ms / longest : 0),
          layer.precision.value_or("-"),
          bound_cell(layer),
          count_cell(layer.gmac_per_s),
          count_cell(layer.macs),
          layer.bytes ? format_bytes(*layer.bytes) : "-"};
}

std::string format_one(const Record& record, Markup markup, std::optional<std::size_t> most_rows) {
  const std::vector<Layer>& layers = record.layers.value();
  double longest = 0;
  for (const Layer& layer : layers) longest = std::max(longest, layer.ms.value_or(0));
  std::vector<Row> rows{{"layer", "type", "device", "time", "95% interval", "share", "",
                         "precision", "bound", "GMAC/s", "MACs", "bytes"}};
  const std::vector<std::size_t> shown = slowest(layers, most_rows);
  for (const std::size_t i : shown) rows.push_back(cells_of(layers[i], longest));
  const auto add_total = [&](const std::string& title, std::optional<double> ms) {
    const bool has_share = ms && record.latency_ms && !record.layer_pass->isolated;
    rows.push_back({title, "", "", ms ? signed_ms(*ms) : "-", "",
                    has_share ? share_cell(*ms / record.latency_ms->median) : ""});
  };
  add_total(
      fmt::format("sum of {}{} layers", shown.size() < layers.size() ? "all " : "", layers.size()),
      total_ms(layers));
  add_total("unattributed", record.unattributed_ms);
  const auto& latency = record.latency_ms;
  rows.push_back(
      {"whole model", "", "", whole_cell(record),
       latency ? format_ms(latency->ci_low) + " to " + format_ms(latency->ci_high) : ""});
  if (uploads_weights(&record)) add_total("its first run", record.first_run_ms);
  std::string alignment = "nnlrrrblrooo";
  const auto drop_unless = [&](std::ptrdiff_t column, auto tells_something) {
    if (std::ranges::any_of(layers, tells_something)) return;
    for (Row& row : rows) {
      if (column < std::ssize(row)) row.erase(row.begin() + column);
    }
    alignment.erase(column, 1);
  };
  drop_unless(8, [](const Layer& layer) { return layer.bound.has_value(); });
  drop_unless(7, [&](const Layer& layer) {
    return layer.precision && layer.precision != record.precision && layer.share > 0.01;
  });
  drop_unless(2, [](const Layer& layer) { return layer.device != "cpu"; });
  return format_captioned(caption_of(record), rows, alignment, markup) +
         list_failures({&record}, {record.device}, markup) + "\n" + format_types(record, markup) +
         format_groups(record, markup);
}

// A row with a cell for each record.
void add_across(std::vector<Row>& rows, const std::string& title,
                const std::vector<const Record*>& records,
                const std::function<std::string(const Record&)>& cell) {
  Row& row = rows.emplace_back(Row{title, ""});
  for (const Record* record : records) row.push_back(cell(*record));
}

std::string format_types_across(const std::vector<const Record*>& records, const Row& labels,
                                Markup markup) {
  std::vector<Row> rows{{"type", "layers"}};
  rows[0].insert(rows[0].end(), labels.begin(), labels.end());
  std::vector<Layer> all = records[0]->layers.value();
  for (Layer& layer : all) layer.ms = layer.ms.value_or(0);
  for (const TypeTotal& type : totals_by_type(all)) {
    add_across(rows, type.op, records, [&](const Record& record) {
      const std::vector<TypeTotal> own = totals_by_type(record.layers.value());
      const auto total = std::ranges::find(own, type.op, &TypeTotal::op);
      return total != own.end() && total->layers == type.layers ? format_ms(total->ms) : "-";
    });
    rows.back()[1] = std::to_string(type.layers);
  }
  return format_captioned("", rows, "l" + std::string(labels.size() + 1, 'r'), markup);
}

// Each layer with its longest time among the records.
std::vector<Layer> at_worst(const std::vector<const Record*>& records) {
  std::vector<Layer> layers = records[0]->layers.value();
  for (const Record* record : records) {
    for (std::size_t i = 0; i < layers.size(); ++i)
      layers[i].ms = std::max(layers[i].ms, record->layers->at(i).ms);
  }
  return layers;
}

std::string format_side_by_side(const std::vector<Record>& group, Markup markup,
                                std::optional<std::size_t> most_rows) {
  const Row all_labels = setting_labels(group);
  std::vector<const Record*> records;
  Row labels;
  for (std::size_t i = 0; i < group.size(); ++i) {
    if (!group[i].layers) continue;
    records.push_back(&group[i]);
    labels.push_back(all_labels[i]);
  }
  if (records.size() < 2) return records.empty() ? "" : format_one(*records[0], markup, most_rows);
  const std::vector<Layer>& layers = records[0]->layers.value();
  std::vector<double> best_ms(layers.size());
  for (std::size_t i = 0; i < layers.size(); ++i) {
    const auto best = std::ranges::find(labels, layers[i].best);
    if (best != labels.end()) best_ms[i] = records[best - labels.begin()]->layers->at(i).ms.value();
  }
  std::vector<Row> rows{{"layer", "type"}};
  rows[0].insert(rows[0].end(), labels.begin(), labels.end());
  rows[0].insert(rows[0].end(), {"best", ""});
  for (const std::size_t i : slowest(at_worst(records), most_rows)) {
    add_across(rows, layers[i].name, records, [&](const Record& record) {
      const std::optional<double>& ms = record.layers->at(i).ms;
      return ms ? format_ms(*ms) : "not run";
    });
    rows.back()[1] = type_cell(layers[i]);
    rows.back().push_back(layers[i].best.value_or("-") +
                          (layers[i].best_is_clear == false ? " ?" : ""));
    rows.back().push_back(bar_of(best_ms[i] > 0 ? best_ms[i] / std::ranges::max(best_ms) : 0));
  }
  add_across(rows, fmt::format("sum of {} layers", layers.size()), records,
             [](const Record& record) { return or_dash(total_ms(*record.layers), format_ms); });
  if (std::ranges::count(best_ms, 0) == 0)
    rows.back().push_back(format_ms(std::accumulate(best_ms.begin(), best_ms.end(), 0.0)));
  add_across(rows, "whole model", records, whole_cell);
  if (std::ranges::any_of(records, uploads_weights)) {
    add_across(rows, "its first run", records,
               [](const Record& record) { return or_dash(record.first_run_ms, format_ms); });
  }
  const std::string caption = fmt::format(
      "{} on {}. Each layer as a model of its own; ? marks a best one whose 95% interval overlaps "
      "another's.",
      one_line(group[0].model.name), shared_settings(group));
  return format_captioned(caption, rows, "nl" + std::string(labels.size(), 'r') + "lb", markup) +
         list_failures(records, labels, markup) + "\n" +
         format_types_across(records, labels, markup);
}

}  // namespace

std::vector<TypeTotal> totals_by_type(const std::vector<Layer>& layers) {
  std::vector<TypeTotal> totals;
  for (const Layer& layer : layers) {
    if (!layer.ms) continue;
    const std::string op = layer.kind == "conversion" ? type_cell(layer) : layer.op;
    auto total = std::ranges::find(totals, op, &TypeTotal::op);
    if (total == totals.end()) total = totals.insert(total, {op});
    ++total->layers;
    total->ms += *layer.ms;
    total->macs =
        total->macs && layer.macs ? std::optional(*total->macs + *layer.macs) : std::nullopt;
  }
  std::ranges::stable_sort(totals, std::greater(), &TypeTotal::ms);
  return totals;
}

std::string format_layers(const std::vector<Record>& records, Markup markup,
                          std::optional<std::size_t> most_rows) {
  Row parts;
  for (auto first = records.begin(); first != records.end();) {
    const auto end = std::find_if(first + 1, records.end(), [&](const Record& record) {
      return !any_pass(record.method, &PassSpec::times_parts) ||
             !is_same_cut(record.requested, first->requested);
    });
    const std::vector<Record> group(first, end);
    parts.push_back(format_side_by_side(group, markup, most_rows) +
                    format_layer_usb(group, markup));
    first = end;
  }
  std::erase(parts, "");
  return join(parts, "\n");
}

}  // namespace infermeter
