#include "passes/pooling.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "passes/energy/summary.hpp"
#include "passes/latency/diagnosis.hpp"
#include "passes/latency/rpc_figures.hpp"
#include "passes/layer_passes.hpp"
#include "passes/pace/pace.hpp"
#include "passes/summary.hpp"
#include "stats/descriptive.hpp"
#include "stats/stopping.hpp"

namespace infermeter {
namespace {

// Each visit's median of a figure of its rounds. Visits that lack the figure are left out.
template <typename Figure>
std::vector<double> by_visit(const Record& record, Figure figure) {
  std::vector<std::vector<double>> values(record.sweep.value().visits.size());
  for (const Round& round : record.rounds) {
    if (const std::optional<double> value = figure(round)) {
      values.at(round.visit.value()).push_back(*value);
    }
  }
  std::vector<double> medians;
  for (const std::vector<double>& of_visit : values) {
    if (!of_visit.empty()) medians.push_back(stats::median(of_visit));
  }
  return medians;
}

std::optional<double> ratio_of(const Round& round) {
  return round.reference_ms ? std::optional(round.median_ms / *round.reference_ms) : std::nullopt;
}

void pool_latency(Record& record) {
  const std::vector<Visit>& visits = record.sweep->visits;
  std::vector<double> levels = by_visit(record, [](const Round& round) { return round.median_ms; });
  if (std::ssize(visits) < stats::fewest_rounds) {
    levels.clear();
    for (const Round& round : record.rounds) levels.push_back(round.median_ms);
  }
  add_latency(record, levels, static_cast<int>(visits.size()));
  diagnose_visits(record, levels);
}

void pool_ratio(Record& record) {
  std::vector<double> ratios;
  std::vector<double> references;
  for (const Round& round : record.rounds) {
    if (!round.reference_ms) continue;
    ratios.push_back(ratio_of(round).value());
    references.push_back(*round.reference_ms);
  }
  if (ratios.empty()) {
    // The reference ran, but never undisturbed, so there is nothing to correct by.
    if (!record.missing.contains("corrected_ms"))
      record.corrected_ms = record.latency_ms.value().median;
    return;
  }
  record.sweep->ratio = stats::calm_centre(ratios, references);
  record.missing.erase("corrected_ms");
}

// A worker that has held other models loads faster, and keeps some of their memory.
void pool_launch_costs(Record& record) {
  std::vector<Visit> fresh = record.sweep->visits;
  std::erase_if(fresh, [](const Visit& visit) { return !visit.fresh_worker || !visit.has_costs; });
  for (const char* field : {"load_ms", "first_run_ms", "memory_mb"}) {
    record.missing.erase(field);
    if (fresh.empty()) record.missing[field] = "its workers had held other models: --fresh-workers";
  }
  record.load_ms = record.first_run_ms = std::nullopt;
  record.memory_mb.reset();
  if (fresh.empty()) return;
  const auto median_of = [&](auto figure) {
    std::vector<double> values(fresh.size());
    std::ranges::transform(fresh, values.begin(), figure);
    return stats::median(values);
  };
  record.load_ms = median_of(&Visit::load_ms);
  record.first_run_ms = median_of(&Visit::first_run_ms);
  record.memory_mb = {median_of([](const Visit& visit) { return visit.memory_mb.baseline; }),
                      median_of([](const Visit& visit) { return visit.memory_mb.loaded; }),
                      median_of([](const Visit& visit) { return visit.memory_mb.peak; })};
}

template <typename T>
void prepend(std::vector<T>& later, const std::vector<T>& earlier) {
  later.insert(later.begin(), earlier.begin(), earlier.end());
}

// Only a point's first good visit has the pass for layers.
void inherit_layers(Record& visit, Record& earlier) {
  visit.layers = std::move(earlier.layers);
  visit.unattributed_ms = earlier.unattributed_ms;
  visit.layer_pass = earlier.layer_pass;
  for (const auto& [field, reason] : earlier.missing) {
    if (field.starts_with("layer_pass")) visit.missing[field] = reason;
  }
}

// A pass that failed in this visit leaves the figures of the earlier visits.
void pool_later_passes(Record& visit, const Record& earlier) {
  if (!visit.energy && !visit.energy_windows.empty()) visit.energy = earlier.energy;
  if (!visit.paced_launches.empty()) add_pacing(visit);
  if (visit.energy) add_energy(visit);
  if (visit.pace) visit.missing.erase("pace");
  if (visit.energy) visit.missing.erase("energy");
}

// Only a point's first visit compiles it and checks its outputs.
void inherit(Record& visit, const Record& earlier) {
  if (!visit.output_check && !earlier.error) visit.output_check = earlier.output_check;
  if (!earlier.error && earlier.model.float_operators)
    visit.model.float_operators = earlier.model.float_operators;
  if (!visit.placement) visit.placement = earlier.placement;
  if (!visit.compile_ms) visit.compile_ms = earlier.compile_ms;
  if (visit.compile_ms) visit.missing.erase("compile_ms");
  std::vector<Warning> warnings = earlier.warnings;
  // A short visit often seems unsteady by chance, so all of them must.
  const auto is_unsteady = [](const Warning& warning) { return warning.code == "not_steady"; };
  if (std::erase_if(warnings, is_unsteady) == 0) std::erase_if(visit.warnings, is_unsteady);
  if (earlier.error) {
    warnings.push_back(
        {"failed_before", fmt::format("An earlier visit failed ({}). Check that the cause is gone.",
                                      *earlier.error)});
  }
  for (const Warning& warning : warnings) {
    if (std::ranges::count(visit.warnings, warning.code, &Warning::code) == 0) {
      visit.warnings.push_back(warning);
    }
  }
}

// A store may hold visits whose rounds were lost with a failed profile. They come last.
void forget_visits_without_rounds(Record& record) {
  record.sweep.value().visits.resize(
      record.rounds.empty() ? 0 : record.rounds.back().visit.value() + 1);
}

}  // namespace

Record with_visit(std::optional<Record> earlier, Record visit) {
  Record before = earlier ? std::move(*earlier) : Record{.sweep = SweepState{}};
  SweepState& sweep = visit.sweep.value();
  std::vector<Visit>& visits = before.sweep.value().visits;
  forget_visits_without_rounds(before);
  for (Round& round : visit.rounds) {
    round.visit = static_cast<int>(visits.size());
    before.rounds.push_back(std::move(round));
  }
  visits.insert(visits.end(), sweep.visits.begin(), sweep.visits.end());
  sweep.visits = std::move(visits);
  visit.rounds = std::move(before.rounds);
  prepend(visit.energy_windows, before.energy_windows);
  prepend(visit.paced_launches, before.paced_launches);
  if (!visit.layers && visit.status == Status::ok) inherit_layers(visit, before);
  visit.elapsed_s += before.elapsed_s;
  if (before.remote) {
    if (visit.remote) before.remote->add(*visit.remote);
    visit.remote = before.remote;
  }
  if (visit.status != Status::ok) return visit;
  if (sweep.visits.size() > 1 || before.error) inherit(visit, before);
  pool_launch_costs(visit);
  drop_near_figures(visit);
  pool_latency(visit);
  follow_latency(visit);
  pool_ratio(visit);
  check_one_device(visit);
  pool_later_passes(visit, before);
  return visit;
}

double disturbance_of(const Record& record) {
  const std::vector<double> ratios = by_visit(record, ratio_of);
  if (ratios.empty()) return 0;
  const auto [lowest, highest] = std::ranges::minmax(ratios);
  return highest / lowest - 1;
}

}  // namespace infermeter
