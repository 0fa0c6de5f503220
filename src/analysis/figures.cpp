#include "analysis/figures.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "analysis/settings.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "passes/spec.hpp"
#include "plan/axes.hpp"

namespace infermeter {
namespace {

Cell shapes_of(const Record& record) {
  std::vector<std::string> shapes;
  shapes.reserve(record.inputs.size());
  for (const InputRecord& input : record.inputs) {
    shapes.push_back(input.name + ": " + format_shape(input.shape));
  }
  return cell(join(shapes));
}

// A network with generated weights has no size until those are made.
Cell size_of(const Record& record) {
  const auto bytes = static_cast<double>(record.model.size_bytes);
  return bytes > 0 ? cell(bytes / 1e6) : Cell{};
}

using R = const Record&;
using enum Shown;

// A new row goes at the end, so that no column of an export moves.
const std::vector<Figure> own_figures{
    {"model", field<&Record::model, &ModelIdentity::name>},
    {"runtime", field<&Record::runtime, &RuntimeIdentity::name>},
    {"runtime_version", field<&Record::runtime, &RuntimeIdentity::version>},
    {"device", field<&Record::device>},
    {"precision", field<&Record::precision>},
    {"batch", field<&Record::batch>},
    {"threads", field<&Record::threads>},
    {"status", [](R r) { return cell(std::string(status_name(r.status))); }, on_page},
    {"median_ms", field<&Record::latency_ms, &Latency::median>, on_page, "median", Unit::ms,
     Basis::calls},
    {"ci_low_ms", field<&Record::latency_ms, &Latency::ci_low>, on_page},
    {"ci_high_ms", field<&Record::latency_ms, &Latency::ci_high>, on_page},
    {"corrected_ms", field<&Record::corrected_ms>, on_page, "corrected", Unit::ms, Basis::calls},
    {"mean_ms", field<&Record::latency_ms, &Latency::mean>, in_exports, "mean", Unit::ms,
     Basis::calls},
    {"stddev_ms", field<&Record::latency_ms, &Latency::stddev>},
    {"min_ms", field<&Record::latency_ms, &Latency::min>, in_exports, "min", Unit::ms,
     Basis::calls},
    {"max_ms", field<&Record::latency_ms, &Latency::max>, in_exports, "max", Unit::ms,
     Basis::calls},
    {"p90_ms", field<&Record::latency_ms, &Latency::p90>, in_grids, "p90", Unit::ms, Basis::calls},
    {"p99_ms", field<&Record::latency_ms, &Latency::p99>, in_grids, "p99", Unit::ms, Basis::calls},
    {"samples", field<&Record::latency_ms, &Latency::samples>},
    {"launches", field<&Record::latency_ms, &Latency::launches>},
    {"interval_from", field<&Record::latency_ms, &Latency::interval_from>},
    {"throughput_per_s", field<&Record::throughput_per_s>, in_grids, "throughput", Unit::per_second,
     Basis::calls, "samples/s"},
    {"compile_ms", field<&Record::compile_ms>},
    {"load_ms", field<&Record::load_ms>, in_grids, "load", Unit::ms, Basis::launch},
    {"first_run_ms", field<&Record::first_run_ms>, in_exports, "first_run", Unit::ms,
     Basis::launch},
    {"loaded_memory_mb", field<&Record::memory_mb, &Memory::loaded>, in_exports, "loaded", Unit::mb,
     Basis::launch, "", "memory_mb"},
    {"peak_memory_mb", field<&Record::memory_mb, &Memory::peak>, in_grids, "memory", Unit::mb,
     Basis::launch, "peak", "memory_mb"},
    {"input_transfer_ms", field<&Record::transfer_ms, &Transfer::input>, on_page},
    {"output_transfer_ms", field<&Record::transfer_ms, &Transfer::output>, on_page},
    {"input_bytes", field<&Record::transfer_ms, &Transfer::input_bytes>},
    {"output_bytes", field<&Record::transfer_ms, &Transfer::output_bytes>},
    {"parameters", field<&Record::model, &ModelIdentity::parameters>, on_page},
    {"macs", field<&Record::model, &ModelIdentity::macs>, on_page},
    {"architecture", field<&Record::model, &ModelIdentity::architecture>, on_page},
    {"path", field<&Record::model, &ModelIdentity::path>},
    {"digest", field<&Record::model, &ModelIdentity::digest>},
    {"inputs", shapes_of},
    {"given_inputs", [](R r) { return cell(given_inputs_of(r)); }},
    {"sizes", [](R r) { return cell(sizes_of(r)); }},
    {"options", [](R r) { return cell(options_of(r)); }},
    {"target", field<&Record::target>},
    {"host", field<&Record::platform, &Platform::host>},
    {"cpu", field<&Record::platform, &Platform::cpu>},
    {"governor", field<&Record::platform, &Platform::governor>},
    {"power_mode", field<&Record::platform, &Platform::power_mode>},
    {"clocks", [](R r) { return cell(clocks_of(r)); }},
    {"affinity", field<&Record::method, &Method::affinity>},
    {"start_temperature_c",
     [](R r) { return r.conditions ? cell(r.conditions->before.hottest_c()) : Cell{}; }},
    {"end_temperature_c",
     [](R r) { return r.conditions ? cell(r.conditions->after.hottest_c()) : Cell{}; }},
    {"started_at", field<&Record::started_at>, on_page},
    {"tags", [](R r) { return cell(join(r.tags)); }, on_page},
    {"warnings", [](R r) { return cell(warning_codes(r)); }, on_page},
    {"error", [](R r) { return has_error(r) ? cell(errors_of(r)) : Cell{}; }, on_page},
    {"unattributed_ms", field<&Record::unattributed_ms>},
    {"usb_send_us", field<&Record::usb, &UsbTraffic::later, &UsbInference::send_us>},
    {"usb_compute_us", field<&Record::usb, &UsbTraffic::later, &UsbInference::compute_us>},
    {"usb_receive_us", field<&Record::usb, &UsbTraffic::later, &UsbInference::receive_us>},
    {"remote_devices", [](R r) { return r.remote ? cell(join(r.remote->devices)) : Cell{}; }},
    {"upload_ms", field<&Record::remote, &RemoteUse::upload_ms>},
    {"tuning", [](R r) { return is_untuned(r) ? cell(std::string("untuned")) : Cell{}; }},
    {"sizing", field<&Record::sizes>},
    {"signature", field<&Record::model, &ModelIdentity::signature>},
    {"variables", [](R r) { return cell(variables_of(r)); }},
    {"limits", [](R r) { return cell(limits_of(r)); }},
    {"p90_low_ms", field<&Record::latency_ms, &Latency::p90_low>},
    {"p90_high_ms", field<&Record::latency_ms, &Latency::p90_high>},
    {"p99_low_ms", field<&Record::latency_ms, &Latency::p99_low>},
    {"p99_high_ms", field<&Record::latency_ms, &Latency::p99_high>},
    {"revision", field<&Record::model, &ModelIdentity::revision>},
    {"size_mb", size_of, in_exports, "size", Unit::mb},
    {"top1_accuracy", in_section(accuracy_section, "/top1"), on_page, accuracy_section, Unit::score,
     Basis::record, "top-1"},
    {"cosine", field<&Record::similarity, &Similarity::cosine>, in_exports, "", Unit::score,
     Basis::record, "", "similarity"},
    {"top1_agreement", field<&Record::similarity, &Similarity::top1_agreement>, in_exports, "",
     Unit::score},
    {"kl_divergence", field<&Record::similarity, &Similarity::kl_divergence>},
};

// The passes that have a position come before the model's own figures, and the others at the end.
std::vector<Figure> with_passes_and_axes(std::vector<Figure> all) {
  for (const PassSpec* pass : passes_by_position()) {
    for (Figure figure : pass->figures) {
      if (pass->start != nullptr) figure.pass = pass->name;
      figure.field = pass->field;
      all.insert(pass->position ? std::ranges::find(all, "parameters", &Figure::column) : all.end(),
                 figure);
    }
  }
  for (const Axis* axis : further_axes())
    all.push_back({axis->name, [axis](R r) { return cell(axis->value_in(r.requested)); }});
  return all;
}

}  // namespace

std::span<const Figure> figures() {
  static const std::vector<Figure> all = with_passes_and_axes(own_figures);
  return all;
}

const std::vector<const Figure*>& columns() {
  static const auto all = [] {
    std::vector<const Figure*> exported;
    for (const Figure& figure : figures()) {
      if (!figure.column.empty()) exported.push_back(&figure);
    }
    return exported;
  }();
  return all;
}

const Figure& column_named(std::string_view column) {
  const auto found = std::ranges::find(figures(), column, &Figure::column);
  if (found == figures().end()) throw Failure("there is no column '{}'", column);
  return *found;
}

std::vector<Cell> cells_of(const Record& record) {
  std::vector<Cell> cells;
  cells.reserve(columns().size());
  for (const Figure* column : columns()) cells.push_back(column->read(record));
  return cells;
}

const Figure& figure_named(std::string_view typed, bool or_column) {
  std::string name = lower_case(trimmed(typed));
  std::ranges::replace(name, '-', '_');
  if (name == "latency" || name == "p50") name = "median";
  if (name == "peak" || name == "peak_memory") name = "memory";
  std::vector<std::string> names;
  for (const Figure& figure : figures()) {
    if (!name.empty() && (figure.name == name || (or_column && figure.column == name)))
      return figure;
    if (!figure.name.empty()) names.emplace_back(figure.name);
  }
  throw BadInput("there is no figure '{}'{}; the figures are {}{}", name, suggestion(name, names),
                 join(names), or_column ? ", and the columns of numbers in an export" : "");
}

std::string format_in(Unit unit, double value) {
  if (unit == Unit::count) return value < 1000 ? fmt::format("{:.4g}", value) : format_count(value);
  if (unit == Unit::share) return format_percent(value);
  if (unit == Unit::score) return format_score(value);
  if (unit == Unit::per_second) return format_count(value) + "/s";
  if (unit == Unit::mj) return format_mj(value);
  return unit == Unit::ms ? format_ms(value) : format_bytes(value * 1e6);
}

std::string title_of(const Figure& figure) {
  if (!figure.title.empty()) return std::string(figure.title);
  return std::string(figure.name.empty() ? figure.column : figure.name);
}

void sort_by(const Figure& figure, std::vector<Record>& records) {
  const double sign = figure.is_better_higher() ? -1 : 1;
  std::vector<std::pair<double, std::size_t>> order;
  for (std::size_t i = 0; i < records.size(); ++i) {
    if (std::holds_alternative<std::string>(figure.read(records[i])))
      throw BadInput("'{}' is text, and not a figure", figure.column);
    const std::optional<double> value = figure.number(records[i]);
    order.emplace_back(value && !records[i].error ? sign * *value : HUGE_VAL, i);
  }
  std::ranges::sort(order);
  std::vector<Record> sorted;
  sorted.reserve(records.size());
  for (const auto& [value, i] : order) sorted.push_back(std::move(records[i]));
  records = std::move(sorted);
}

}  // namespace infermeter
