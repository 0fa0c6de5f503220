#include "store/format_2_visits.hpp"

#include <algorithm>
#include <span>

#include "base/text.hpp"

// This spells out the observations of the passes that format 2 knew, and never gains another.
namespace infermeter {
namespace {

// More visits may settle these doubts, so they are not carried over.
const Row doubts_of_all_visits{"drift",
                               "noisy",
                               "few_launches",
                               "not_converged",
                               "not_steady",
                               "several_devices",
                               "slower_when_paced",
                               "missed_deadlines",
                               "load_not_seen",
                               "power_not_steady",
                               "rail_above_total",
                               "energy_uncertain",
                               "energy_at_other_speed"};

Json latency_of(const Record& record, const VisitCosts& costs, std::span<const Round> rounds) {
  std::int64_t calls = 0;
  for (const Round& round : rounds) calls += round.calls.value_or(std::ssize(round.samples));
  if (!record.cpu_ms) calls = 0;
  const Json launch{{"load_ms", costs.load_ms},
                    {"first_run_ms", costs.first_run_ms},
                    {"settled", !has_warning(record, "not_steady")},
                    {"memory_mb", costs.memory_mb}};
  return {{"launches", Json::array({launch})},
          {"fresh_worker", costs.fresh_worker},
          {"calls", calls},
          {"cpu_ms", record.cpu_ms.value_or(0) * static_cast<double>(calls)}};
}

// The record has pooled these, so the first visit is given them all.
void add_pooled(Visit& first, const Record& record) {
  std::ranges::copy_if(record.warnings, std::back_inserter(first.warnings),
                       [](const Warning& each) { return !has(doubts_of_all_visits, each.code); });
  std::map<std::string, Json>& seen = first.observations;
  const Json fields = without_samples(record);
  seen["preflight"] = {{"compile_ms", record.compile_ms},
                       {"placement", record.placement},
                       {"output_check", record.output_check},
                       {"float_operators", record.model.float_operators}};
  if (const Json launches = fields.value("paced_launches", Json()); !launches.empty())
    seen["pace"] = {{"launches", launches}};
  if (const Json windows = fields.value("energy_windows", Json()); !windows.empty()) {
    const Json sensor = fields.value("energy", Json());
    seen["energy"] = {
        {"windows", windows},
        {"sensor", sensor.is_null() ? Json{{"source", windows.back().at("source")}} : sensor}};
  }
  if (record.layers && record.latency_ms)
    seen["layers"] = {{"pass", record.layer_pass},
                      {"layers", record.layers},
                      {"latency_ms", record.latency_ms->median}};
}

}  // namespace

// Visits whose rounds were lost with a failed profile come last, and are forgotten.
std::vector<Visit> visits_behind(const Record& record) {
  std::vector<Visit> visits;
  for (const auto& [number, rounds] : rounds_by_visit(record)) {
    const VisitCosts& costs = record.sweep.value().visits.at(number);
    visits.push_back({.started_at = costs.started_at,
                      .rounds = {rounds.begin(), rounds.end()},
                      .observations = {{"latency", latency_of(record, costs, rounds)}}});
  }
  if (!visits.empty()) add_pooled(visits.front(), record);
  if (record.error || visits.empty())
    visits.push_back(
        {.started_at = record.started_at, .error = record.error.value_or("its rounds were lost")});
  visits.back().elapsed_s = record.elapsed_s;
  visits.back().remote = record.remote;
  return visits;
}

}  // namespace infermeter
