#include "report/terminal.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "analysis/figures.hpp"
#include "analysis/ranking_figure.hpp"
#include "analysis/settings.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "passes/wording.hpp"
#include "report/changes.hpp"

namespace infermeter {
namespace {

using Figures = std::vector<const Figure*>;

// Those that are shown at least so widely. One that is shown everywhere needs a record that has it.
Figures figures_for(std::span<const Record> records, Shown least) {
  Figures shown;
  for (const Figure& figure : figures()) {
    const auto has_it = [&](const Record& record) { return figure.number(record).has_value(); };
    if (figure.shown >= least &&
        (figure.shown != Shown::everywhere || std::ranges::any_of(records, has_it)))
      shown.push_back(&figure);
  }
  return shown;
}

// The title of a rate has its unit.
std::string figure_cell(const Figure& figure, const Record& record) {
  const std::optional<double> value = figure.number(record);
  if (!value) return "-";
  return figure.unit == Unit::per_second ? format_count(*value) : format_in(figure.unit, *value);
}

std::string describe_spread(const Latency& latency) {
  Row parts{"min " + format_ms(latency.min), "mean " + format_ms(latency.mean)};
  if (latency.p90) parts.push_back("p90 " + format_ms(*latency.p90));
  if (latency.p99) parts.push_back("p99 " + format_ms(*latency.p99));
  return join(parts);
}

std::string describe_wander(const Speed& speed) {
  return fmt::format("it allows -{} to +{} for the machine's wander and load, {}",
                     format_percent(1 - speed.wander_low), format_percent(speed.wander_high - 1),
                     speed.history < 2
                         ? "with no history yet"
                         : "from a history of " + format_time_span(from_seconds(speed.history_s)));
}

std::string describe_corrected(const Record& record) {
  std::string ms = format_ms(record.corrected_ms.value());
  if (!record.speed) return ms;
  const Speed& speed = *record.speed;
  return fmt::format("{}   ({}; the calmest calls, at the machine's {} speed)", ms,
                     span_of(speed.corrected_low, speed.corrected_high, format_ms),
                     speed.usual_probe_ms == speed.probe_ms ? "present" : "usual");
}

std::string describe_copy(const std::optional<double>& ms, const std::optional<std::int64_t>& bytes,
                          const std::optional<double>& gb_per_s) {
  if (!ms || !bytes) return "-";
  return fmt::format("{} ({}{})", format_ms(*ms), format_bytes(*bytes),
                     gb_per_s ? fmt::format(", {}/s", format_bytes(*gb_per_s * 1e9)) : "");
}

std::string describe_bounds(const Record& record, const std::string& name) {
  const auto figures = record.section<LaunchFigures>(launch_costs_section);
  if (!figures || !figures->contains(name)) return "";
  const Unit unit = figure_named(name).unit;
  return fmt::format(" ({} to {})", format_in(unit, figures->at(name).ci_low),
                     format_in(unit, figures->at(name).ci_high));
}

std::string describe_memory(const std::optional<Memory>& memory) {
  if (!memory) return "-";
  return fmt::format("baseline {}, loaded {}, peak {}", format_in(Unit::mb, memory->baseline),
                     format_in(Unit::mb, memory->loaded), format_in(Unit::mb, memory->peak));
}

std::string describe_remote(const RemoteUse& remote) {
  Row parts{join(remote.devices), "round trip " + format_ms(remote.round_trip_ms),
            remote.uploaded_bytes == 0
                ? "nothing to upload"
                : fmt::format("{} uploaded in {}", format_bytes(remote.uploaded_bytes),
                              format_ms(remote.upload_ms))};
  if (remote.waited_ms >= 1000) parts.push_back("waited " + format_ms(remote.waited_ms));
  return join(parts, "; ");
}

std::string describe_model(const ModelIdentity& model) {
  const auto count = [](const std::optional<std::int64_t>& value) {
    return value ? format_count(*value) : "unknown";
  };
  return fmt::format("{} parameters, {} MACs, {}", count(model.parameters), count(model.macs),
                     format_bytes(model.size_bytes));
}

// Many that are alike, as a decoder's caches are, share one row.
template <typename Tensors, typename Describe>
void add_tensor_rows(std::vector<Row>& rows, const char* title, const Tensors& tensors,
                     Describe describe) {
  constexpr std::ptrdiff_t most_listed_alike = 3;
  const Row texts = transformed(tensors, describe);
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const std::ptrdiff_t alike = std::ranges::count(texts, texts[i]);
    if (alike <= most_listed_alike)
      rows.push_back({title, fmt::format("{}: {}", tensors[i].name, texts[i])});
    else if (&*std::ranges::find(texts, texts[i]) == &texts[i])
      rows.push_back(
          {title, fmt::format("{} and {} more like it: {}", tensors[i].name, alike - 1, texts[i])});
  }
}

std::string format_detail(const Record& record) {
  const Latency& latency = record.latency_ms.value();
  const Transfer& transfer = record.transfer_ms.value();
  std::vector<Row> rows{
      {"latency",
       fmt::format("{}   (95% interval {}; {} calls in {} launch{})", format_ms(latency.median),
                   span_of(latency.ci_low, latency.ci_high, format_ms), latency.samples,
                   latency.launches, latency.launches == 1 ? "" : "es")},
      {"spread", describe_spread(latency)},
      {"throughput", fmt::format("{} samples/s, {} of CPU time per call",
                                 format_count(record.throughput_per_s.value()),
                                 or_dash(record.cpu_ms, format_ms))},
      {"start-up",
       fmt::format(
           "{}load {}{}, first run {}",
           record.compile_ms ? fmt::format("compile {}, ", format_ms(*record.compile_ms)) : "",
           or_dash(record.load_ms, format_ms), describe_bounds(record, "load"),
           or_dash(record.first_run_ms, format_ms))},
      {"memory", describe_memory(record.memory_mb) + describe_bounds(record, "memory")},
      {"copies",
       fmt::format(
           "input {}, output {}",
           describe_copy(transfer.input, transfer.input_bytes, transfer.input_gb_per_s),
           describe_copy(transfer.output, transfer.output_bytes, transfer.output_gb_per_s))},
      {"model", describe_model(record.model)},
  };
  if (record.speed ? record.speed->ratio : record.corrected_ms)
    rows.insert(rows.begin() + 1, {"corrected", describe_corrected(record)});
  if (record.speed && record.speed->wander_high > 1)
    rows.insert(rows.begin() + 1, {"", describe_wander(*record.speed)});
  std::ranges::copy(describe_passes(record), std::back_inserter(rows));
  for (const Figure* figure : figures_for({&record, 1}, Shown::everywhere))
    rows.push_back({title_of(*figure), figure_cell(*figure, record)});
  if (record.placement) {
    Row parts{record.placement->device_name.value_or(record.device)};
    for (const auto& [name, version] : record.placement->versions)
      parts.push_back(fmt::format("{} {}", name, version));
    rows.push_back({"device", join(parts)});
  }
  Row settings;
  for (const auto& [key, value] : record.runtime.settings)
    settings.push_back(fmt::format("{}={}", key, value));
  if (!settings.empty()) rows.push_back({"runtime", join(settings)});
  if (record.remote) rows.push_back({"remote", describe_remote(*record.remote)});
  if (record.output_check) rows.push_back({"outputs", describe_check(*record.output_check)});
  add_tensor_rows(rows, "input", record.inputs, [](const InputRecord& input) {
    return fmt::format("{} {}, {}", dtype_name(input.dtype), format_shape(input.shape),
                       input.source);
  });
  add_tensor_rows(rows, "output", record.outputs, [](const TensorSpec& output) {
    return output.dtype == DType::unknown
               ? "not a tensor"
               : fmt::format("{} {}", dtype_name(output.dtype), format_shape(output.shape));
  });
  return fmt::format("{} on {}\n\n{}\n{}", one_line(record.model.name), shared_settings({record}),
                     format_table(rows, "", "  "), format_histogram(samples_ms(record)));
}

void append(Row& row, const Row& cells) { row.insert(row.end(), cells.begin(), cells.end()); }

Row comparison_cells(const Record& record, bool is_first, bool names_baseline) {
  const auto& versus = record.versus_baseline;
  Row cells;
  add_verdict(cells, versus, is_first ? "baseline" : "-");
  if (names_baseline)
    cells.push_back(versus ? fmt::format("row {}", versus->index.value_or(0) + 1) : "");
  return cells;
}

// The figures follow the latency, and `extra` gives the cells after them.
template <typename Extra>
std::string tabulate(const std::vector<Record>& records, Markup markup, const Figures& shown,
                     const Row& extra_titles, std::string_view extra_alignment, Extra extra) {
  const VaryingSettings settings(records);
  // Points that took turns met the same machine, so their ratios need no correction.
  const bool corrected = std::ranges::any_of(records, [](const Record& record) {
    return record.speed ? record.speed->ratio && !record.speed->by_turns
                        : record.corrected_ms.has_value();
  });
  std::vector<Row> rows{settings.titles};
  append(rows[0], {"median", "95% interval"});
  if (corrected) rows[0].emplace_back("corrected");
  for (const Figure* figure : shown) rows[0].push_back(title_of(*figure));
  const std::string alignment =
      fmt::format("{:l<{}}{:r<{}}{}", "", settings.titles.size(), "",
                  rows[0].size() - settings.titles.size(), extra_alignment);
  append(rows[0], extra_titles);
  for (std::size_t i = 0; i < records.size(); ++i) {
    Row& row = rows.emplace_back(settings.rows[i]);
    const auto& latency = records[i].latency_ms;
    append(row, latency ? Row{format_ms(latency->median),
                              span_of(latency->ci_low, latency->ci_high, format_ms)}
                        : Row{std::string(status_name(records[i].status)), ""});
    if (corrected) row.push_back(latency ? or_dash(records[i].corrected_ms, format_ms) : "");
    for (const Figure* figure : shown)
      row.push_back(latency ? figure_cell(*figure, records[i]) : "");
    append(row, extra(records[i], i));
  }
  return format_captioned(shared_settings(records), rows, alignment, markup);
}

std::string format_comparison(const std::vector<Record>& records, Markup markup) {
  const bool several_baselines = std::ranges::any_of(records, [](const Record& record) {
    return record.versus_baseline && record.versus_baseline->index > 0U;
  });
  Row titles{"ratio", "95% interval", "verdict", "histogram"};
  if (several_baselines) titles.insert(titles.end() - 1, "against");
  return tabulate(records, markup, figures_for(records, Shown::everywhere), titles,
                  several_baselines ? "rrllb" : "rrlb",
                  [&](const Record& record, std::size_t index) {
                    if (!record.latency_ms) return Row{};
                    Row cells = comparison_cells(record, index == 0, several_baselines);
                    cells.push_back(format_sparkline(samples_ms(record)));
                    return cells;
                  });
}

std::string format_grid(const std::vector<Record>& records, Markup markup) {
  const bool sampled = std::ranges::any_of(
      records, [](const Record& record) { return !samples_ms(record).empty(); });
  return tabulate(records, markup, figures_for(records, Shown::in_grids),
                  sampled ? Row{"histogram"} : Row{}, "b",
                  [&](const Record& record, std::size_t /*index*/) {
                    return sampled ? Row{format_sparkline(samples_ms(record))} : Row{};
                  });
}

std::string format_extremes(const std::vector<Record>& records) {
  constexpr std::ptrdiff_t each_end = 10;
  std::vector<const Record*> ranked;
  for (const Record& record : records) {
    if (record.latency_ms) ranked.push_back(&record);
  }
  const RankingFigure figure(records);
  std::ranges::stable_sort(ranked, {}, [&](const Record* record) { return figure.of(*record); });
  const std::size_t measured = ranked.size();
  if (std::ssize(ranked) > 2 * each_end)
    ranked.erase(ranked.begin() + each_end, ranked.end() - each_end);
  const auto shown = transformed(ranked, [](const Record* record) { return *record; });
  return fmt::format(
      "{}\nThese are the fastest and the slowest of {} measured points, by `{}`.\n`infermeter "
      "results`, `export` and `report` give all.\n",
      format_grid(shown, Markup::plain) + format_passes(shown, Markup::plain), measured,
      figure.column());
}

}  // namespace

std::string format_results(const std::vector<Record>& records, Markup markup) {
  if (records.empty()) return "";
  if (markup == Markup::plain && records.size() == 1)
    return records[0].latency_ms ? format_detail(records[0]) + format_model_usb(records, markup)
                                 : "";
  if (markup == Markup::plain && records.size() > most_rows_in_grid && records[0].sweep)
    return format_extremes(records);
  const bool compared = std::ranges::any_of(
      records, [](const Record& record) { return record.versus_baseline.has_value(); });
  return (compared ? format_comparison(records, markup) + format_twins(records, markup)
                   : format_grid(records, markup)) +
         format_passes(records, markup, compared) + format_model_usb(records, markup) +
         format_layer_diffs(records, markup);
}

std::string format_listing(const std::vector<Record>& records, Markup markup,
                           const Figure* sorted_by) {
  Figures shown = figures_for(records, Shown::everywhere);
  if (sorted_by != nullptr && !has({"median", "corrected"}, sorted_by->name) &&
      std::ranges::count(shown, sorted_by) == 0)
    shown.push_back(sorted_by);
  const bool tagged =
      std::ranges::any_of(records, [](const Record& record) { return !record.tags.empty(); });
  return tabulate(records, markup, shown,
                  tagged ? Row{"when", "tags", "notes"} : Row{"when", "notes"}, "",
                  [&](const Record& record, std::size_t /*index*/) {
                    Row cells{record.started_at,
                              has_error(record) ? errors_of(record) : warning_codes(record)};
                    if (tagged) cells.insert(cells.begin() + 1, join(record.tags));
                    return cells;
                  }) +
         format_passes(records, markup);
}

}  // namespace infermeter
