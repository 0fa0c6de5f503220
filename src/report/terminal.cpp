#include "report/terminal.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "report/agreement.hpp"
#include "report/histogram.hpp"
#include "report/settings.hpp"
#include "report/table.hpp"

namespace infermeter {
namespace {

std::string ms_or_dash(const std::optional<double>& ms) { return ms ? format_ms(*ms) : "-"; }
std::string format_mb(double mb) { return format_bytes(mb * 1e6); }

std::string interval_of(const Latency& latency) {
  return fmt::format("{} to {}", format_ms(latency.ci_low), format_ms(latency.ci_high));
}

std::string describe_spread(const Latency& latency) {
  Row parts{"min " + format_ms(latency.min), "mean " + format_ms(latency.mean)};
  if (latency.p90) parts.push_back("p90 " + format_ms(*latency.p90));
  if (latency.p99) parts.push_back("p99 " + format_ms(*latency.p99));
  return join(parts);
}

std::string describe_copy(const std::optional<double>& ms, const std::optional<std::int64_t>& bytes,
                          const std::optional<double>& gb_per_s) {
  if (!ms || !bytes) return "-";
  return fmt::format("{} ({}{})", format_ms(*ms), format_bytes(static_cast<double>(*bytes)),
                     gb_per_s ? fmt::format(", {}/s", format_bytes(*gb_per_s * 1e9)) : "");
}

std::string describe_model(const ModelIdentity& model) {
  const auto count = [](const std::optional<std::int64_t>& value) {
    return value ? format_count(static_cast<double>(*value)) : "unknown";
  };
  return fmt::format("{} parameters, {} MACs, {}", count(model.parameters), count(model.macs),
                     format_bytes(static_cast<double>(model.size_bytes)));
}

std::string format_detail(const Record& record) {
  const Latency& latency = record.latency_ms.value();
  const Memory& memory = record.memory_mb.value();
  const Transfer& transfer = record.transfer_ms.value();
  std::vector<Row> rows{
      {"latency", fmt::format("{}   (95% interval {}; {} calls in {} launch{})",
                              format_ms(latency.median), interval_of(latency), latency.samples,
                              latency.launches, latency.launches == 1 ? "" : "es")},
      {"spread", describe_spread(latency)},
      {"throughput",
       fmt::format("{} samples/s, {} of CPU time per call",
                   format_count(record.throughput_per_s.value()), ms_or_dash(record.cpu_ms))},
      {"start-up",
       fmt::format(
           "{}load {}, first run {}",
           record.compile_ms ? fmt::format("compile {}, ", format_ms(*record.compile_ms)) : "",
           ms_or_dash(record.load_ms), ms_or_dash(record.first_run_ms))},
      {"memory", fmt::format("baseline {}, loaded {}, peak {}", format_mb(memory.baseline),
                             format_mb(memory.loaded), format_mb(memory.peak))},
      {"copies",
       fmt::format(
           "input {}, output {}",
           describe_copy(transfer.input, transfer.input_bytes, transfer.input_gb_per_s),
           describe_copy(transfer.output, transfer.output_bytes, transfer.output_gb_per_s))},
      {"model", describe_model(record.model)},
  };
  if (record.placement) {
    Row parts{record.placement->device_name.value_or(record.device)};
    for (const auto& [name, version] : record.placement->versions)
      parts.push_back(fmt::format("{} {}", name, version));
    rows.push_back({"device", join(parts)});
  }
  if (record.output_check) rows.push_back({"outputs", describe_check(*record.output_check)});
  for (const InputRecord& input : record.inputs) {
    rows.push_back({"input", fmt::format("{}: {} {}, {}", input.name, dtype_name(input.dtype),
                                         format_shape(input.shape), input.source)});
  }
  return fmt::format("{} on {}\n\n{}\n{}", one_line(record.model.name), shared_settings({record}),
                     format_table(rows, "", "  "), format_histogram(samples_ms(record)));
}

void append(Row& row, const Row& cells) { row.insert(row.end(), cells.begin(), cells.end()); }

Row comparison_cells(const Record& record, bool is_first) {
  const auto& versus = record.versus_baseline;
  if (!versus) return {"-", "-", is_first ? "baseline" : "-"};
  return {fmt::format("{:.3f}", versus->ratio),
          fmt::format("{:.3f} to {:.3f}", versus->ci_low, versus->ci_high), versus->verdict};
}

// `extra` gives the cells after the latency, for a record that has one.
template <typename Extra>
std::string tabulate(const std::vector<Record>& records, const Row& extra_titles,
                     std::string_view extra_alignment, Extra extra) {
  const VaryingSettings settings(records);
  std::vector<Row> rows{settings.titles};
  append(rows[0], {"median", "95% interval"});
  append(rows[0], extra_titles);
  for (std::size_t i = 0; i < records.size(); ++i) {
    Row& row = rows.emplace_back(settings.rows[i]);
    const auto& latency = records[i].latency_ms;
    append(row, latency ? Row{format_ms(latency->median), interval_of(*latency)}
                        : Row{records[i].status == Status::invalid ? "invalid" : "failed", ""});
    append(row, extra(records[i], i));
  }
  const std::string alignment =
      fmt::format("{:l<{}}rr{}", "", settings.titles.size(), extra_alignment);
  const std::string shared = shared_settings(records);
  return (shared.empty() ? "" : shared + "\n\n") + format_table(rows, alignment);
}

std::string format_comparison(const std::vector<Record>& records) {
  return tabulate(records, {"ratio", "95% interval", "verdict", "histogram"}, "rr",
                  [](const Record& record, std::size_t index) {
                    if (!record.latency_ms) return Row{};
                    Row cells = comparison_cells(record, index == 0);
                    cells.push_back(format_sparkline(samples_ms(record)));
                    return cells;
                  });
}

std::string format_grid(const std::vector<Record>& records) {
  return tabulate(records, {"p90", "samples/s", "load", "peak", "histogram"}, "rrrr",
                  [](const Record& record, std::size_t /*index*/) {
                    if (!record.latency_ms) return Row{};
                    return Row{ms_or_dash(record.latency_ms->p90),
                               format_count(record.throughput_per_s.value()),
                               ms_or_dash(record.load_ms), format_mb(record.memory_mb.value().peak),
                               format_sparkline(samples_ms(record))};
                  });
}

}  // namespace

std::string format_results(const std::vector<Record>& records) {
  if (records.size() == 1) return records[0].latency_ms ? format_detail(records[0]) : "";
  const bool compared = std::ranges::any_of(
      records, [](const Record& record) { return record.versus_baseline.has_value(); });
  return compared ? format_comparison(records) + format_twins(records) : format_grid(records);
}

std::string format_history(const std::vector<Record>& records) {
  return tabulate(records, {"when", "notes"}, "", [](const Record& record, std::size_t /*index*/) {
    Row notes;
    for (const Warning& warning : record.warnings) notes.push_back(warning.code);
    return Row{record.started_at, record.error.value_or(join(notes))};
  });
}

std::string format_problems(const std::vector<Record>& records) {
  const VaryingSettings settings(records);
  const auto all_say = [&](const std::string& message) {
    return std::ranges::all_of(records, [&](const Record& record) {
      return std::ranges::count(record.warnings, message, &Warning::message) > 0;
    });
  };
  std::string text;
  for (std::size_t i = 0; i < records.size(); ++i) {
    if (const auto& error = records[i].error) {
      text += fmt::format("error: {}: {}\n", settings.label(i), one_line(*error));
      continue;
    }
    for (const Warning& warning : records[i].warnings) {
      const bool shared = !records[0].error && all_say(warning.message);
      if (shared && i > 0) continue;
      text += fmt::format("warning: {}{}\n", shared ? "" : settings.label(i) + ": ",
                          one_line(warning.message));
    }
  }
  return text;
}

}  // namespace infermeter
