#include "passes/summary.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "passes/spec.hpp"

namespace infermeter {
namespace {

using Visits = std::vector<const Visit*>;

// Adds what every visit contributes, whatever became of it. Returns the visits that succeeded.
Visits add_visits(Record& record, const Evidence& evidence) {
  Visits succeeded;
  if (evidence.is_of_sweep) record.sweep.emplace();
  for (const Visit& visit : evidence.visits) {
    record.elapsed_s += visit.elapsed_s;
    if (visit.remote) (record.remote ? *record.remote : record.remote.emplace()).add(*visit.remote);
    if (visit.error) continue;
    for (Round round : visit.rounds) {
      if (record.sweep) round.visit = static_cast<int>(succeeded.size());
      record.rounds.push_back(std::move(round));
    }
    if (record.sweep) record.sweep->visits.push_back({visit.started_at});
    succeeded.push_back(&visit);
  }
  return succeeded;
}

void add_pass(Record& record, const PassSpec& pass, const Visits& visits) {
  Json observations = Json::array();
  for (const Visit* visit : visits) {
    if (visit->observations.contains(pass.name))
      observations.push_back(visit->observations.at(pass.name));
  }
  if (!observations.empty()) {
    // A pass that failed in the latest visit still has the figures of the earlier ones.
    record.missing.erase(pass.field);
    pass.summarise(observations, record);
  } else if (record.error && !pass.options.empty()) {
    record.missing[pass.field] = record.missing.at("latency_ms");
  }
}

// An earlier visit's warning is kept unless the record has one of its kind.
void add_visits_warnings(Record& record, const Evidence& evidence, const Visits& counted) {
  for (std::size_t i = counted.size(); i-- > 0;) {
    const std::vector<Warning> later =
        i + 1 == counted.size() ? std::vector<Warning>{} : record.warnings;
    std::ranges::copy_if(counted[i]->warnings, std::back_inserter(record.warnings),
                         [&](const Warning& warning) {
                           return std::ranges::count(later, warning.code, &Warning::code) == 0;
                         });
  }
  if (record.error) return;
  const auto failed = std::find_if(evidence.visits.rbegin(), evidence.visits.rend(),
                                   [](const Visit& visit) { return visit.error.has_value(); });
  if (failed != evidence.visits.rend())
    warn(record.warnings, "failed_before",
         "An earlier visit failed ({}). Check that the cause is gone.", *failed->error);
  if (record.remote && record.remote->devices.size() > 1) {
    warn(record.warnings, "several_devices",
         "The figures come from several devices ({}), so the interval includes their differences. "
         "For one device's, give it a key of its own.",
         join(record.remote->devices));
  }
}

}  // namespace

Record summarise(const Evidence& evidence) {
  const Visit& latest = evidence.visits.back();
  Record record{evidence.setup, latest.error ? Status::failed : Status::ok, latest.error,
                latest.failed_passes};
  record.started_at = latest.started_at;
  record.missing.insert(latest.failed_passes.begin(), latest.failed_passes.end());
  complete_for_passes(record);
  Visits counted = add_visits(record, evidence);
  if (latest.error) {
    counted = {&latest};
    record.missing["latency_ms"] = "the point failed";
  }
  for (const PassSpec* pass : passes_asked_by(record.method)) add_pass(record, *pass, counted);
  add_visits_warnings(record, evidence, counted);
  return record;
}

}  // namespace infermeter
