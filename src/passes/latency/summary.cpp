#include <algorithm>

#include "base/lists.hpp"
#include "base/machine/target.hpp"
#include "passes/latency/latency.hpp"
#include "record/correction.hpp"
#include "record/history.hpp"
#include "stats/descriptive.hpp"
#include "stats/interval.hpp"
#include "stats/stopping.hpp"
#include "stats/tail.hpp"

namespace infermeter::latency_pass {
namespace {

using Visits = std::vector<Observation>;

template <typename Figure>
double median_of(const std::vector<LaunchCosts>& launches, Figure figure) {
  return stats::median(transformed(launches, figure));
}

// A worker that has held other models loads faster and keeps some of their memory, so only fresh
// workers count.
void add_launch_costs(Record& record, const Visits& visits) {
  std::vector<LaunchCosts> fresh;
  for (std::size_t i = 0; i < visits.size(); ++i) {
    const Observation& seen = visits[i];
    if (seen.fresh_worker) fresh.insert(fresh.end(), seen.launches.begin(), seen.launches.end());
    if (!record.sweep) continue;
    VisitCosts& visit = record.sweep->visits.at(i);
    const LaunchCosts& costs = seen.launches.at(0);
    visit = {visit.started_at,   seen.fresh_worker, costs.load_ms,
             costs.first_run_ms, costs.memory_mb,   !is_over_rpc(record.target)};
  }
  record.warm_up_ms = median_of(visits.back().launches, &LaunchCosts::warm_up_ms);
  if (fresh.empty()) {
    for (const char* field : {"load_ms", "first_run_ms", "memory_mb"})
      record.missing[field] = "its workers had held other models: --fresh-workers";
    return;
  }
  add_launch_figures(record, fresh);
  record.load_ms = median_of(fresh, &LaunchCosts::load_ms);
  record.first_run_ms = median_of(fresh, &LaunchCosts::first_run_ms);
  record.memory_mb = {median_of(fresh, [](const auto& each) { return each.memory_mb.baseline; }),
                      median_of(fresh, [](const auto& each) { return each.memory_mb.loaded; }),
                      median_of(fresh, [](const auto& each) { return each.memory_mb.peak; })};
}

void add_transfer(Record& record, const Observation& seen) {
  const TensorReport& tensors = seen.tensors;
  Transfer transfer{tensors.copy_in_ms, tensors.copy_out_ms, tensors.input_bytes,
                    tensors.output_bytes};
  if (record.inputs.empty()) {
    transfer.input.reset();
    record.missing["transfer_ms.input"] = "the model has no inputs";
  }
  const auto other = std::ranges::find(record.outputs, DType::unknown, &TensorSpec::dtype);
  if (other != record.outputs.end()) {
    transfer.output.reset();
    transfer.output_bytes.reset();
    record.missing["transfer_ms.output"] = record.missing["transfer_ms.output_bytes"] =
        fmt::format("output '{}' is not a tensor", other->name);
  }
  const auto drop = [&](std::optional<double>& figure, const char* field) {
    figure.reset();
    record.missing[field] = "the runtime makes these copies inside each call";
  };
  if (seen.run_moves_inputs) drop(transfer.input, "transfer_ms.input");
  if (seen.run_moves_outputs) drop(transfer.output, "transfer_ms.output");
  const auto gb_per_s = [](std::optional<std::int64_t> bytes, std::optional<double> ms) {
    return bytes > 0 && ms > 0 ? std::optional(static_cast<double>(*bytes) / *ms / 1e6)
                               : std::nullopt;
  };
  transfer.input_gb_per_s = gb_per_s(transfer.input_bytes, transfer.input);
  transfer.output_gb_per_s = gb_per_s(transfer.output_bytes, transfer.output);
  record.transfer_ms = transfer;
}

// The machine's history is added later, so until then this measurement is its own scale.
void add_speed(Record& record) {
  const Latency& latency = record.latency_ms.value();
  Speed& speed = record.speed.emplace(Speed{
      .machine = machine_key(record), .own_low = latency.ci_low, .own_high = latency.ci_high});
  if (const auto correction = correction_of(record.rounds)) {
    speed.ratio = correction->ratio;
    speed.probe_ms = correction->probe_ms;
    speed.memory_probe_ms = correction->memory_probe_ms;
    record.corrected_ms = correction->ratio * correction->probe_ms;
    if (record.sweep) record.sweep->ratio = correction->ratio;
  } else if (is_over_rpc(record.target)) {
    record.missing["corrected_ms"] = "the probes cannot run on an RPC server";
  } else {
    // The probes say nothing of an accelerator, so nothing is taken out.
    record.corrected_ms = latency.median;
  }
}

// Over RPC these figures would be of the network or of this machine, and not of the device.
void drop_host_figures(Record& record) {
  Transfer& transfer = record.transfer_ms.value();
  if (record.remote) {
    record.remote->input_ms = transfer.input;
    record.remote->output_ms = transfer.output;
  }
  transfer = {.input_bytes = transfer.input_bytes, .output_bytes = transfer.output_bytes};
  record.load_ms = record.first_run_ms = record.cpu_ms = std::nullopt;
  record.memory_mb.reset();
  record.sections.erase(launch_costs_section);
  for (const char* field : {"load_ms", "first_run_ms", "cpu_ms", "memory_mb", "transfer_ms.input",
                            "transfer_ms.output", "conditions"})
    record.missing[field] =
        fmt::format("{} times only calls, after the first", transport_of(record.target).rpc_server);
}

void add_spread(Record& record) {
  Latency& latency = record.latency_ms.value();
  const bool by_visit = record.sweep && latency.interval_from == "launches";
  std::vector<TimedCalls> units(by_visit ? latency.launches : record.rounds.size());
  for (std::size_t i = 0; i < record.rounds.size(); ++i)
    units.at(by_visit ? record.rounds[i].visit.value() : i).add(calls_of(record.rounds[i]));
  latency.stddev = stats::standard_deviation(set_spread(latency, units).samples_ms);
  const auto explain = [&](const char* field, bool is_known, auto samples_needed) {
    if (!is_known) record.missing[field] = fmt::format("it needs --min-samples {}", samples_needed);
  };
  explain("latency_ms.p90", latency.p90.has_value(), stats::samples_needed_for(0.9));
  explain("latency_ms.p99", latency.p99.has_value(), stats::samples_needed_for(0.99));
  explain("latency_ms.p90_high", latency.p90_high || !latency.p90, stats::calls_to_bound(0.1));
  explain("latency_ms.p99_high", latency.p99_high || !latency.p99, stats::calls_to_bound(0.01));
}

// Starting takes longer on a slower machine, while memory does not follow its speed.
void add_launch_estimates(Estimates& all, const Record& record) {
  const Speed speed = record.speed.value_or(Speed{});
  const auto figures =
      record.section<LaunchFigures>(launch_costs_section).value_or(LaunchFigures{});
  for (const std::string_view figure : launch_figure_names) {
    const auto found = figures.find(figure);
    if (found == figures.end()) continue;
    auto [median, low, high, launches] = found->second;
    const bool is_time = figure == "load" || figure == "first_run";
    if (is_time) {
      low = std::min(low, median * speed.wander_low);
      high = std::max(high, median * speed.wander_high);
    }
    const Estimate kind{.launches = static_cast<int>(launches.size()), .needs_launches = is_time};
    all.push_back(kind.of(figure, median, low, high));
  }
}

}  // namespace

void add_launch_figures(Record& record, const std::vector<LaunchCosts>& launches, double tail) {
  LaunchFigures figures;
  const auto add = [&](const char* figure, auto read) {
    const std::vector<double> values = transformed(launches, read);
    if (values.size() < 2 || std::ranges::min(values) <= 0) return;
    const auto [median, low, high] = interval_of_launches(values, tail);
    figures[figure] = {median, low, high, values};
  };
  add("load", &LaunchCosts::load_ms);
  add("first_run", &LaunchCosts::first_run_ms);
  add("loaded", [](const LaunchCosts& each) { return each.memory_mb.loaded; });
  add("memory", [](const LaunchCosts& each) { return each.memory_mb.peak; });
  if (!figures.empty()) record.sections[launch_costs_section] = figures;
}

std::vector<double> add_latency(Record& record, int launches, double tail) {
  std::vector<double> levels = units_of_evidence(record, launches, levels_ms(record.rounds));
  const stats::Interval interval = interval_of_launches(levels, tail);
  record.latency_ms = {{}, interval.estimate, interval.low, interval.high, launches};
  record.latency_ms->interval_from = launches == std::ssize(levels) ? "launches" : "blocks";
  add_spread(record);
  add_speed(record);
  record.converged =
      stats::has_converged(launches, interval.relative_half_width(), record.method.tolerance);
  record.throughput_per_s = throughput_of(record, interval.estimate, record.latency_ms->mean);
  return levels;
}

void summarise(const Json& observations, Record& record) {
  const Visits visits = observations;
  const Observation& latest = visits.back();
  int launches = 0;
  double cpu_ms = 0;
  std::int64_t calls = 0;
  for (const Observation& seen : visits) {
    launches += static_cast<int>(seen.launches.size());
    cpu_ms += seen.cpu_ms;
    calls += seen.calls;
  }
  const std::vector<double> levels = add_latency(record, launches);
  record.cpu_ms = cpu_ms / static_cast<double>(calls);
  add_launch_costs(record, visits);
  add_transfer(record, latest);
  record.speed.value().by_turns = latest.is_interleaved;
  if (latest.baseline && latest.ratios.size() < record.rounds.size()) {
    record.missing["versus_baseline"] = "the baseline failed";
  } else if (latest.baseline) {
    record.versus_baseline = comparison_of(latest.ratios, launches, record.method.tolerance);
    record.versus_baseline->index = latest.baseline;
  }
  diagnose(record, visits, levels);
  if (is_over_rpc(record.target)) drop_host_figures(record);
}

void estimate(Estimates& all, const Record& record, const Record* /*baseline*/) {
  if (!record.latency_ms) return;
  // A record that was stored without bounds still has the samples to give them.
  std::optional<Record> bounded;
  const auto has_samples = [](const Round& round) { return !round.samples.empty(); };
  if (!record.latency_ms->mean_low && !record.rounds.empty() &&
      std::ranges::all_of(record.rounds, has_samples))
    add_spread(bounded.emplace(record));
  add_call_estimates(all, record, bounded ? *bounded->latency_ms : *record.latency_ms);
  add_launch_estimates(all, record);
  if (const auto& versus = record.versus_baseline)
    all.push_back({"slowdown", versus->ratio, versus->ci_low, versus->ci_high, 0,
                   record.latency_ms->launches});
}

}  // namespace infermeter::latency_pass
