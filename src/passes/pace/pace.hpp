#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "measure/spread.hpp"
#include "passes/spec.hpp"

// The pass that makes one call for each frame, as a camera would, beside a tight loop.
// docs/reference/conditions.md defines its fields.
namespace infermeter::pace_pass {

constexpr const char* name = pace_section;

struct PacedLaunch {
  double median_ms = 0;
  double tight_ms = 0;
  std::int64_t calls = 0;
  std::int64_t late = 0;
  std::int64_t dropped = 0;
  std::vector<double> samples_ms;
  // These cover all of its calls, of which `samples_ms` may be a random choice.
  std::optional<double> min_ms;
  std::optional<double> max_ms;
  std::optional<double> mean_ms;

  INFERMETER_JSON_FIELDS(PacedLaunch, median_ms, tight_ms, calls, late, dropped, samples_ms, min_ms,
                         max_ms, mean_ms)
};

struct Pacing {
  double period_ms = 0;
  CallTimes latency_ms;
  double tight_ms = 0;
  std::optional<Comparison> versus_tight;
  std::int64_t frames = 0;
  std::int64_t missed = 0;  // These frames were late, or dropped.
  std::int64_t dropped = 0;
  std::optional<CallEnergy> energy;  // A pass that reads power at the pace fills this in.
  // These bound the share of the frames that is missed.
  std::optional<double> missed_low;
  std::optional<double> missed_high;
  std::optional<Comparison> versus_baseline;

  INFERMETER_JSON_FIELDS(Pacing, period_ms, latency_ms, tight_ms, versus_tight, frames, missed,
                         dropped, missed_low, missed_high, versus_baseline, energy)
};

struct Observation {
  std::vector<PacedLaunch> launches;
  // A subject with a baseline has a ratio to it for each launch, unless that baseline failed.
  std::optional<std::vector<double>> ratios;

  INFERMETER_JSON_FIELDS(Observation, launches, ratios)
};

void summarise(const Json& observations, Record& record);
void estimate(Estimates& all, const Record& record, const Record* baseline);
void describe(std::vector<Row>& lines, const Record& record);
PassRow tabulate(const Record& record);

}  // namespace infermeter::pace_pass
