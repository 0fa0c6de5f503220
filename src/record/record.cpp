#include "record/record.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/lists.hpp"

namespace infermeter {
namespace {
constexpr std::array<std::string_view, 3> status_names{"ok", "failed", "invalid"};
}

std::string_view status_name(Status status) {
  return status_names.at(static_cast<std::size_t>(status));
}

void to_json(Json& json, const Status& value) { json = status_name(value); }

void from_json(const Json& json, Status& value) {
  const auto* name = std::ranges::find(status_names, json.get<std::string>());
  if (name == status_names.end()) throw Failure("unknown status {}", json_text(json));
  value = static_cast<Status>(name - status_names.begin());
}

void CalmTimes::lower_to(const CalmTimes& other) {
  call = std::min(call, other.call);
  clock_probe = std::min(clock_probe, other.clock_probe);
  compute_probe = std::min(compute_probe, other.compute_probe);
  memory_probe = std::min(memory_probe, other.memory_probe);
}

INFERMETER_DEFINE_JSON(CalmTimes, call, clock_probe, compute_probe, memory_probe)

void to_json(Json& json, const Round& value) {
  json = {{"start_s", value.start_s}, {"median_ms", value.median_ms}};
  INFERMETER_WRITE_SET_FIELDS(visit, reference_ms, min_ms, max_ms, mean_ms, calls, calm_ms, tokens)
  if (!value.samples.empty()) json["samples_ns"] = value.samples;
}

void from_json(const Json& json, Round& value) {
  value = {json.at("start_s"), json.at("median_ms"),
           json.value("samples_ns", std::vector<Duration>{})};
  INFERMETER_READ_FIELDS(visit, reference_ms, min_ms, max_ms, mean_ms, calls, calm_ms, tokens)
}

void to_json(Json& json, const RuntimeIdentity& value) {
  INFERMETER_WRITE_FIELDS(name, version, library, build)
  INFERMETER_WRITE_SET_FIELDS(settings)
}

void from_json(const Json& json, RuntimeIdentity& value) {
  INFERMETER_READ_FIELDS(name, version, library, build, settings);
}

INFERMETER_DEFINE_JSON(InputRecord, name, dtype, shape, source, digest)
INFERMETER_DEFINE_JSON(Latency, median, ci_low, ci_high, mean, stddev, min, max, p90, p99, samples,
                       launches, interval_from, p90_low, p90_high, p99_low, p99_high, mean_low,
                       mean_high)
INFERMETER_DEFINE_JSON(Memory, baseline, loaded, peak)
INFERMETER_DEFINE_JSON(Transfer, input, output, input_bytes, output_bytes, input_gb_per_s,
                       output_gb_per_s)
INFERMETER_DEFINE_JSON(OutputError, name, passed, relative_error, steps)
INFERMETER_DEFINE_JSON(OutputCheck, reference, passed, max_relative_error, tolerance, reason,
                       outputs)
INFERMETER_DEFINE_JSON(OutputSimilarity, name, cosine, sqnr_db)
INFERMETER_DEFINE_JSON(SampleCosine, sample, cosine)
INFERMETER_DEFINE_JSON(Similarity, cosine, worst_cosine, top1_agreement, outputs, worst_samples,
                       kl_divergence)
INFERMETER_DEFINE_JSON(CallTimes, median, ci_low, ci_high, mean, p90, p99, max, samples, launches,
                       p90_low, p90_high, p99_low, p99_high, mean_low, mean_high, min)
INFERMETER_DEFINE_JSON(CallEnergy, mj_per_inference, ci_low, ci_high, above_idle_mj,
                       above_idle_ci_low, above_idle_ci_high, mean_watts, idle_watts,
                       ms_per_inference, windows)
INFERMETER_DEFINE_JSON(StageRecord, name, calls, ms, alone_ms, model, runtime, device, precision,
                       batch, threads, accuracy)
INFERMETER_DEFINE_JSON(LaunchFigure, median, ci_low, ci_high, launches)
INFERMETER_DEFINE_JSON(Conditions, before, after, pinned_mhz)
INFERMETER_DEFINE_JSON(Comparison, ratio, ci_low, ci_high, verdict, converged, index)

void to_json(Json& json, const VisitCosts& value) {
  const auto cost = [&](const auto& figure) { return value.has_costs ? Json(figure) : Json(); };
  json = {{"started_at", value.started_at},
          {"fresh_worker", value.fresh_worker},
          {"load_ms", cost(value.load_ms)},
          {"first_run_ms", cost(value.first_run_ms)},
          {"memory_mb", cost(value.memory_mb)}};
}

void from_json(const Json& json, VisitCosts& value) {
  value = {json.at("started_at"), json.at("fresh_worker")};
  value.has_costs = !json.at("load_ms").is_null();
  if (!value.has_costs) return;
  INFERMETER_READ_FIELDS(load_ms, first_run_ms, memory_mb)
}

INFERMETER_DEFINE_JSON(SweepState, point, visits, planned_visits, revisited, reference,
                       reference_identity, ratio, reference_ms)
INFERMETER_DEFINE_JSON(Speed, machine, by_turns, own_low, own_high, probe_ms, ratio,
                       memory_probe_ms, usual_probe_ms, corrected_low, corrected_high, wander_low,
                       wander_high, history, history_s)
INFERMETER_DEFINE_JSON(Setup, model, runtime, device, precision, batch, threads, target, sizes,
                       state, unverified, guesses, inputs, outputs, non_finite_digest,
                       compiled_with, requested, method, platform, infermeter_version, warnings,
                       missing)

#define RECORD_FIELDS                                                                              \
  status, error, warnings, model, runtime, device, precision, batch, threads, sizes, state,        \
      target, unverified, guesses, non_finite_digest, failed_passes, inputs, outputs, latency_ms,  \
      converged, throughput_per_s, compile_ms, load_ms, first_run_ms, warm_up_ms, cpu_ms,          \
      memory_mb, transfer_ms, versus_baseline, output_check, similarity, placement, compiled_with, \
      corrected_ms, reused, sweep, tags, missing, requested, method, platform, conditions,         \
      infermeter_version, started_at, elapsed_s, rounds, layers, unattributed_ms, layer_pass, usb, \
      remote, speed

void to_json(Json& json, const Record& value) {
  INFERMETER_WRITE_FIELDS(RECORD_FIELDS)
  json["revision"] = value.model.revision;
  for (const auto& [name, section] : value.sections) json[name] = section;
}

void from_json(const Json& json, Record& value) {
  INFERMETER_READ_FIELDS(RECORD_FIELDS)
  static const Json members = Record{};
  other_fields(json, members).get_to(value.sections);
}

bool has_error(const Record& record) {
  return record.status != Status::ok || !record.failed_passes.empty();
}

std::string stored_precision(const std::string& precision) {
  const bool is_renamed = precision.find("bit_weights") == 1;
  return is_renamed ? "mixed" + precision.substr(std::min(precision.find('+'), precision.size()))
                    : precision;
}

std::vector<StageRecord> stages_in(const Record& record) {
  return record.section<std::vector<StageRecord>>(stages_section)
      .value_or(std::vector<StageRecord>{});
}

bool has_warning(const Record& record, std::string_view code) {
  return std::ranges::count(record.warnings, code, &Warning::code) > 0;
}

void reconcile_layers(Record& record) {
  std::vector<Layer>& layers = record.layers.value();
  const std::optional<double> total = total_ms(layers);
  const std::optional<double> latency =
      record.latency_ms ? std::optional(record.latency_ms->median) : std::nullopt;
  if (total && latency) {
    record.unattributed_ms = *latency - *total;
  } else {
    record.missing["unattributed_ms"] =
        total ? "the whole model failed" : "some layers cannot run on this device";
  }
  const std::optional<double> whole = record.layer_pass.value().isolated ? total : latency;
  for (Layer& layer : layers) {
    if (!layer.ms) continue;
    if (whole) layer.share = *layer.ms / *whole;
    // A time that may be zero gives no rate.
    if (layer.macs > 0 && layer.ci_low > 0)
      layer.gmac_per_s = static_cast<double>(*layer.macs * record.batch) / *layer.ms / 1e6;
  }
  if (record.method.asks(group_option)) {
    record.sections[groups_section] =
        groups_of(layers, depth_of_groups(layers, record.method.passes.at(group_option)));
  }
}

std::vector<double> to_ms(const std::vector<Duration>& samples) {
  return transformed(samples, [](Duration sample) { return to_ms(sample); });
}

std::vector<double> samples_ms(const Record& record) {
  std::vector<double> ms;
  for (const Round& round : record.rounds) {
    for (const Duration sample : round.samples) ms.push_back(to_ms(sample));
  }
  return ms;
}

std::map<int, std::span<const Round>> rounds_by_visit(const Record& record) {
  std::map<int, std::span<const Round>> visits;
  for (const Round& round : record.rounds) {
    std::span<const Round>& rounds = visits[round.visit.value_or(0)];
    rounds = {&round - rounds.size(), rounds.size() + 1};
  }
  return visits;
}

std::vector<double> token_figure_by_round(const Record& record, std::string_view figure) {
  std::vector<double> values;
  for (const Round& round : record.rounds) {
    const auto value = round.tokens ? round.tokens->figure(figure, record.batch) : std::nullopt;
    if (!value) return {};
    values.push_back(*value);
  }
  return values;
}

Record without_samples(Record record) {
  for (Round& round : record.rounds) round.samples = std::vector<Duration>();
  if (record.usb) record.usb->samples.clear();
  if (!record.layers) return record;
  for (Layer& layer : *record.layers) {
    layer.samples_ns.clear();
    if (layer.usb) layer.usb->samples.clear();
  }
  return record;
}

}  // namespace infermeter
