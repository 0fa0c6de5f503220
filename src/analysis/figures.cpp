#include "analysis/figures.hpp"

#include <algorithm>
#include <array>

#include "analysis/settings.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace infermeter {
namespace {

// Follows members, of which any may be an empty optional.
template <auto Member, auto... Rest, typename Whole>
Cell member_of(const Whole& whole) {
  if constexpr (requires { whole.has_value(); }) {
    return whole ? member_of<Member, Rest...>(*whole) : Cell{};
  } else if constexpr (sizeof...(Rest) == 0) {
    return cell(whole.*Member);
  } else {
    return member_of<Rest...>(whole.*Member);
  }
}

template <auto... Members>
Cell field(const Record& record) {
  return member_of<Members...>(record);
}

Cell shapes_of(const Record& record) {
  std::vector<std::string> shapes;
  shapes.reserve(record.inputs.size());
  for (const InputRecord& input : record.inputs) {
    shapes.push_back(input.name + ": " + format_shape(input.shape));
  }
  return cell(join(shapes));
}

using R = const Record&;

constexpr auto all_columns = std::to_array<Column>({
    {"model", field<&Record::model, &ModelIdentity::name>},
    {"runtime", field<&Record::runtime, &RuntimeIdentity::name>},
    {"runtime_version", field<&Record::runtime, &RuntimeIdentity::version>},
    {"device", field<&Record::device>},
    {"precision", field<&Record::precision>},
    {"batch", field<&Record::batch>},
    {"threads", field<&Record::threads>},
    {"status", [](R r) { return cell(std::string(status_name(r.status))); }},
    {"median_ms", field<&Record::latency_ms, &Latency::median>},
    {"ci_low_ms", field<&Record::latency_ms, &Latency::ci_low>},
    {"ci_high_ms", field<&Record::latency_ms, &Latency::ci_high>},
    {"corrected_ms", field<&Record::corrected_ms>},
    {"mean_ms", field<&Record::latency_ms, &Latency::mean>},
    {"stddev_ms", field<&Record::latency_ms, &Latency::stddev>},
    {"min_ms", field<&Record::latency_ms, &Latency::min>},
    {"max_ms", field<&Record::latency_ms, &Latency::max>},
    {"p90_ms", field<&Record::latency_ms, &Latency::p90>},
    {"p99_ms", field<&Record::latency_ms, &Latency::p99>},
    {"samples", field<&Record::latency_ms, &Latency::samples>},
    {"launches", field<&Record::latency_ms, &Latency::launches>},
    {"interval_from", field<&Record::latency_ms, &Latency::interval_from>},
    {"throughput_per_s", field<&Record::throughput_per_s>},
    {"compile_ms", field<&Record::compile_ms>},
    {"load_ms", field<&Record::load_ms>},
    {"first_run_ms", field<&Record::first_run_ms>},
    {"loaded_memory_mb", field<&Record::memory_mb, &Memory::loaded>},
    {"peak_memory_mb", field<&Record::memory_mb, &Memory::peak>},
    {"input_transfer_ms", field<&Record::transfer_ms, &Transfer::input>},
    {"output_transfer_ms", field<&Record::transfer_ms, &Transfer::output>},
    {"input_bytes", field<&Record::transfer_ms, &Transfer::input_bytes>},
    {"output_bytes", field<&Record::transfer_ms, &Transfer::output_bytes>},
    {"energy_mj", field<&Record::energy, &Energy::mj_per_inference>},
    {"energy_ci_low_mj", field<&Record::energy, &Energy::ci_low>},
    {"energy_ci_high_mj", field<&Record::energy, &Energy::ci_high>},
    {"above_idle_mj", field<&Record::energy, &Energy::above_idle_mj>},
    {"mean_watts", field<&Record::energy, &Energy::mean_watts>},
    {"idle_watts", field<&Record::energy, &Energy::idle_watts>},
    {"energy_source", field<&Record::energy, &Energy::source>},
    {"pace_ms", field<&Record::pace, &Pacing::period_ms>},
    {"paced_median_ms", field<&Record::pace, &Pacing::latency_ms, &PacedLatency::median>},
    {"paced_ratio", field<&Record::pace, &Pacing::versus_tight, &Comparison::ratio>},
    {"paced_energy_mj", field<&Record::pace, &Pacing::energy, &CallEnergy::mj_per_inference>},
    {"paced_frames", field<&Record::pace, &Pacing::frames>},
    {"missed_frames", field<&Record::pace, &Pacing::missed>},
    {"burst_ms", field<&Record::sustain, &Sustain::burst_ms>},
    {"sustained_ms", field<&Record::sustain, &Sustain::sustained_ms>},
    {"sustained_watts", field<&Record::sustain, &Sustain::sustained_watts>},
    {"slowdown_onset_s", field<&Record::sustain, &Sustain::onset_s>},
    {"parameters", field<&Record::model, &ModelIdentity::parameters>},
    {"macs", field<&Record::model, &ModelIdentity::macs>},
    {"architecture", field<&Record::model, &ModelIdentity::architecture>},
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
    {"started_at", field<&Record::started_at>},
    {"tags", [](R r) { return cell(join(r.tags)); }},
    {"warnings", [](R r) { return cell(warning_codes(r)); }},
    {"error", [](R r) { return has_error(r) ? cell(errors_of(r)) : Cell{}; }},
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
});

}  // namespace

std::span<const Column> columns() { return all_columns; }

std::vector<Cell> cells_of(const Record& record) {
  std::vector<Cell> cells;
  cells.reserve(all_columns.size());
  for (const Column& column : all_columns) cells.push_back(column.value(record));
  return cells;
}

const Column& column_named(std::string_view name) {
  const auto* column = std::ranges::find(all_columns, name, &Column::name);
  if (column == all_columns.end()) throw Failure("there is no column '{}'", name);
  return *column;
}

}  // namespace infermeter
