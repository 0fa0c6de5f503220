#include "passes/summary.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "base/timestamps.hpp"
#include "measure/spread.hpp"
#include "passes/energy/summary.hpp"
#include "passes/latency/diagnosis.hpp"
#include "passes/latency/rpc_figures.hpp"
#include "passes/pace/pace.hpp"
#include "passes/sustain/summary.hpp"
#include "stats/descriptive.hpp"
#include "stats/interval.hpp"
#include "stats/stopping.hpp"
#include "stats/verdict.hpp"

namespace infermeter {
namespace {

Record describe_request(const Subject& subject, const Observations& seen) {
  const Point& point = subject.point;
  Record record{.error = seen.error,
                .warnings = subject.warnings,
                .model = subject.model,
                .runtime = {.name = point.runtime},
                .device = point.device,
                .precision = subject.precision(),
                .batch = subject.batch,
                .threads = seen.threads,
                .target = point.target,
                .output_check = seen.output_check,
                .similarity = seen.similarity,
                .placement = seen.placement,
                .compiled_with = subject.compiled_with,
                .missing = subject.missing,
                .requested = point,
                .infermeter_version = INFERMETER_VERSION,
                .sizes = subject.sizes,
                .guesses = subject.guesses};
  if (const auto& runtime = seen.runtime) {
    record.runtime = {point.runtime, runtime->version, runtime->library, runtime->build};
  }
  for (const InputPlan& input : subject.inputs) {
    const TensorSpec& spec = input.tensor.spec;
    record.inputs.push_back({spec.name, spec.dtype, spec.shape, input.source});
  }
  // A setting that was read back equals the request, or the launch has failed.
  const EffectiveSettings actual =
      seen.launches.empty() ? EffectiveSettings{} : seen.launches.front().load.settings;
  record.state = actual.state;
  if (actual.sizes) record.sizes = actual.sizes;
  if (auto& in_float = record.model.float_operators) {
    for (const auto& [op, count] : seen.widened) (*in_float)[op] += count;
  }
  record.warnings.insert(record.warnings.end(), seen.warnings.begin(), seen.warnings.end());
  if (!actual.device) record.unverified.emplace_back("device");
  if (!actual.precision) record.unverified.emplace_back("precision");
  if (!actual.threads) record.unverified.emplace_back("threads");
  record.warnings.insert(record.warnings.end(), actual.warnings.begin(), actual.warnings.end());
  return record;
}

void add_launch_costs(Record& record, const std::vector<LaunchObservation>& launches) {
  const auto median_of = [&](auto figure) {
    std::vector<double> values;
    values.reserve(launches.size());
    for (const LaunchObservation& launch : launches) {
      values.push_back(static_cast<double>(figure(launch)));
    }
    return stats::median(values);
  };
  record.load_ms = median_of([](const auto& launch) { return to_ms(launch.load.load_time); });
  record.first_run_ms = median_of([](const auto& launch) { return to_ms(launch.first_run); });
  record.warm_up_ms = median_of([](const auto& launch) { return to_ms(launch.warm_up); });
  record.memory_mb = {
      .baseline = median_of([](const auto& launch) { return launch.load.baseline_bytes; }) / 1e6,
      .loaded = median_of([](const auto& launch) { return launch.load.loaded_bytes; }) / 1e6,
      // The kernel updates its high-water mark lazily.
      .peak = median_of([](const auto& launch) {
                return std::max(launch.peak_bytes, launch.load.loaded_bytes);
              }) /
              1e6};
}

void add_compile_time(Record& record, const Subject& subject, const Observations& seen) {
  record.compile_ms = seen.compile_time ? to_ms(*seen.compile_time) : subject.compile_ms;
  if (!record.compile_ms)
    record.missing.try_emplace("compile_ms",
                               "there was nothing to compile before loading, or the cache had it");
}

void add_tensors(Record& record, const TensorReport& tensors, const EffectiveSettings& settings) {
  for (std::size_t i = 0; i < record.inputs.size(); ++i) {
    record.inputs[i].digest = tensors.input_digests.at(i);
  }
  record.outputs = tensors.outputs;
  record.non_finite_digest = tensors.non_finite_digest;
  Transfer transfer{tensors.copy_in_ms, tensors.copy_out_ms, tensors.input_bytes,
                    tensors.output_bytes};
  if (record.inputs.empty()) {
    transfer.input.reset();
    record.missing["transfer_ms.input"] = "the model has no inputs";
  }
  const auto other = std::ranges::find(tensors.outputs, DType::unknown, &TensorSpec::dtype);
  if (other != tensors.outputs.end()) {
    transfer.output.reset();
    transfer.output_bytes.reset();
    record.missing["transfer_ms.output"] = record.missing["transfer_ms.output_bytes"] =
        fmt::format("output '{}' is not a tensor", other->name);
  }
  const auto drop = [&](std::optional<double>& figure, const char* field) {
    figure.reset();
    record.missing[field] = "the runtime makes these copies inside each call";
  };
  if (settings.run_moves_inputs) drop(transfer.input, "transfer_ms.input");
  if (settings.run_moves_outputs) drop(transfer.output, "transfer_ms.output");
  const auto gb_per_s = [](std::optional<std::int64_t> bytes, std::optional<double> ms) {
    return bytes > 0 && ms > 0 ? std::optional(static_cast<double>(*bytes) / *ms / 1e6)
                               : std::nullopt;
  };
  transfer.input_gb_per_s = gb_per_s(transfer.input_bytes, transfer.input);
  transfer.output_gb_per_s = gb_per_s(transfer.output_bytes, transfer.output);
  record.transfer_ms = transfer;
}

void add_comparison(Record& record, const Subject& subject, const Observations& seen) {
  if (seen.ratios.size() < seen.rounds.size()) {
    record.missing["versus_baseline"] = "the baseline failed";
    return;
  }
  record.versus_baseline =
      comparison_of(seen.ratios, static_cast<int>(seen.launches.size()), record.method.tolerance);
  record.versus_baseline->index = subject.baseline;
}

void add_later_passes(Record& record, const Observations& seen, Role role) {
  for (const auto& [pass, error] : seen.failed_passes) fail_pass(record, pass, error);
  if (!seen.paced_launches.empty() && !seen.has_failed("pace")) {
    record.paced_launches = seen.paced_launches;
    add_pacing(record);
    if (role == Role::rival) add_paced_comparison(record, seen.paced_ratios);
  }
  if (seen.energy && !seen.has_failed("energy")) {
    record.energy = seen.energy;
    record.energy_windows = seen.energy_windows;
    add_energy(record);
    if (role == Role::rival) add_energy_comparison(record, seen.energy_ratios);
  }
  if (seen.sustained) add_sustain(record, *seen.sustained);
}

}  // namespace

// A clock too coarse for the model must not give a level of zero.
double level_ms(const std::vector<Duration>& samples) {
  return std::max(stats::median(to_ms(samples)), to_ms(Duration(1)));
}

Comparison comparison_of(const std::vector<double>& ratios, int launches, double tolerance) {
  const stats::Interval ratio = stats::ratio_interval(ratios);
  // Blocks within one or two launches cannot show how launches differ.
  const bool can_tell = launches >= stats::fewest_rounds;
  return {ratio.estimate, ratio.low, ratio.high,
          std::string(can_tell ? stats::verdict(ratio, tolerance) : "unsure"),
          stats::has_converged(launches, ratio.relative_half_width(), tolerance)};
}

void add_latency(Record& record, const std::vector<double>& levels, int launches) {
  const stats::Interval interval = stats::median_interval(levels);
  record.latency_ms = {.median = interval.estimate,
                       .ci_low = interval.low,
                       .ci_high = interval.high,
                       .launches = launches,
                       .interval_from = launches == std::ssize(levels) ? "launches" : "blocks"};
  add_spread(record);
  record.converged =
      stats::has_converged(launches, interval.relative_half_width(), record.method.tolerance);
  record.throughput_per_s = static_cast<double>(record.batch) * 1e3 / interval.estimate;
}

Record summarise(const Subject& subject, const Method& method, const Platform& platform,
                 const Observations& seen, Role role) {
  Record record = describe_request(subject, seen);
  record.method = method;
  record.platform = subject.platform_or(platform);
  if (seen.error) {
    const bool invalid = seen.output_check && seen.output_check->passed == false;
    if (invalid) record.status = Status::invalid;
    record.missing["latency_ms"] = invalid ? "an output is wrong" : "the point failed";
    if (method.energy) record.missing["energy"] = record.missing["latency_ms"];
    return record;
  }
  record.status = Status::ok;
  record.rounds = seen.rounds;
  add_latency(record, seen.levels_ms(), static_cast<int>(seen.launches.size()));
  record.cpu_ms = to_ms(seen.cpu_time) / static_cast<double>(seen.calls);
  add_launch_costs(record, seen.launches);
  add_compile_time(record, subject, seen);
  add_tensors(record, seen.tensors.value(), seen.launches.front().load.settings);
  if (role == Role::rival && subject.is_twin && !seen.similarity) {
    record.missing["similarity"] =
        "the baseline failed, or its outputs are all zero or have other sizes";
  }
  if (role == Role::rival) add_comparison(record, subject, seen);
  diagnose_conditions(record, seen);
  if (role != Role::visit) diagnose_evidence(record, seen, role != Role::alone);
  add_later_passes(record, seen, role);
  keep_rpc_figures(record, seen);
  return record;
}

void fail_pass(Record& record, const std::string& field, const std::string& error) {
  record.failed_passes[field] = record.missing[field] = error;
}

Record failed_record(const Subject& subject, const Method& method, const Platform& platform,
                     const std::string& error) {
  Record record =
      summarise(subject, method, platform,
                {.error = error, .threads = threads_for(subject.point, platform)}, Role::alone);
  record.started_at = utc_now();
  return record;
}

std::vector<Record> failed_records(const Job& job, const Platform& platform,
                                   const Failure& failure) {
  std::vector<Record> records;
  records.reserve(job.subjects.size());
  for (const Subject& subject : job.subjects) {
    records.push_back(failed_record(subject, job.method, platform,
                                    subject.error.value_or(one_line(failure.what()))));
  }
  return records;
}

}  // namespace infermeter
