#include "base/lists.hpp"
#include "base/text.hpp"
#include "record/layer_diff.hpp"
#include "report/export/exports.hpp"

namespace infermeter {
namespace {

constexpr std::array of_record{"model",     "runtime",    "runtime_version", "tuning", "device",
                               "precision", "batch",      "threads",         "sizes",  "options",
                               "host",      "started_at", "median_ms"};

using L = const Layer&;
using LayerColumn = std::pair<const char*, Cell (*)(L)>;
const std::vector<LayerColumn> of_layer{
    {"layer", [](L l) { return cell(l.name); }},
    {"op", [](L l) { return cell(l.op); }},
    {"kind", [](L l) { return cell(l.kind); }},
    {"layer_device", [](L l) { return cell(l.device); }},
    {"ms", [](L l) { return cell(l.ms); }},
    {"ci_low_ms", [](L l) { return cell(l.ci_low); }},
    {"ci_high_ms", [](L l) { return cell(l.ci_high); }},
    {"share", [](L l) { return cell(l.share); }},
    {"macs", [](L l) { return cell(l.macs); }},
    {"bytes", [](L l) { return cell(l.bytes); }},
    {"gmac_per_s", [](L l) { return cell(l.gmac_per_s); }},
    {"first_run_ms", [](L l) { return cell(l.first_run_ms); }},
    {"best", [](L l) { return cell(l.best); }},
    {"nodes", [](L l) { return cell(join(l.nodes)); }},
    {"kernels", [](L l) { return cell(join(l.kernels)); }},
    {"error", [](L l) { return cell(l.error); }},
    {"layer_precision", [](L l) { return cell(l.precision); }},
    {"module", [](L l) { return cell(l.module); }},
    {"within", [](L l) { return cell(l.within); }},
    {"bound", [](L l) { return cell(l.bound); }},
    {"of_roof", [](L l) { return cell(l.of_roof); }},
};

// A difference leaves `ms` empty, so that a sum of that column stays the latency.
Layer as_layer(const LayerDifference& row) {
  return {.name = row.name,
          .op = row.op,
          .nodes = row.nodes,
          .ci_low = row.ci_low,
          .ci_high = row.ci_high,
          .kind = row.kind,
          .precision = row.precision,
          .module = row.module,
          .kernels = row.kernels};
}

}  // namespace

std::vector<std::string> layer_headings() {
  std::vector<std::string> headings(of_record.begin(), of_record.end());
  headings.emplace_back("method");
  for (const auto& [name, read] : of_layer) headings.emplace_back(name);
  headings.insert(headings.end(), {"baseline_ms", "delta_ms", "verdict", "baseline_nodes"});
  return headings;
}

std::vector<std::vector<Cell>> layer_rows(const Record& record) {
  if (!record.layers) return {};
  auto start = transformed(of_record, [&](auto name) { return column_named(name).read(record); });
  start.emplace_back(record.layer_pass.value().isolated ? "isolated" : "in place");
  std::vector<Layer> layers = *record.layers;
  layers.push_back({.name = "unattributed", .ms = record.unattributed_ms, .kind = "unattributed"});
  std::vector<std::vector<Cell>> rows;
  const auto add = [&](const Layer& layer, const std::array<Cell, 4>& of_difference) {
    std::vector<Cell>& row = rows.emplace_back(start);
    for (const auto& [name, read] : of_layer) row.push_back(read(layer));
    row.insert(row.end(), of_difference.begin(), of_difference.end());
  };
  for (const Layer& layer : layers) add(layer, {});
  start.back() = "difference";
  for (const LayerDifference& row :
       record.section<LayerDiff>(layer_diff_section).value_or(LayerDiff{}))
    add(as_layer(row),
        {row.baseline_ms, row.delta_ms, row.verdict, cell(join(row.baseline_nodes))});
  return rows;
}

}  // namespace infermeter
