#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "measure/spread.hpp"
#include "passes/spec.hpp"

// The pass that runs a model for a long time, to see whether heat slows it.
// docs/reference/conditions.md defines its fields.
namespace infermeter::sustain_pass {

constexpr const char* name = "sustain";

// Each member has a value for each slice of time.
struct SustainSeries {
  std::vector<double> time_s;
  std::vector<double> median_ms;
  std::vector<std::optional<double>> watts;
  std::vector<std::optional<double>> temperature_c;
  std::map<std::string, std::vector<std::optional<double>>> clocks_mhz;

  INFERMETER_JSON_FIELDS(SustainSeries, time_s, median_ms, watts, temperature_c, clocks_mhz)
};

struct Sustain {
  double duration_s = 0;
  double rested_s = 0;
  double burst_ms = 0;
  double sustained_ms = 0;
  double ratio = 1;
  std::optional<double> onset_s;
  std::optional<double> onset_temperature_c;
  std::vector<std::string> throttled_by;
  std::optional<double> burst_watts;
  std::optional<double> sustained_watts;
  std::optional<std::string> source;
  std::int64_t calls = 0;
  std::optional<std::int64_t> missed;
  SustainSeries series;
  // The next four describe the last quarter of a run that slowed down, and all of any other run.
  std::optional<CallTimes> latency_ms;
  std::optional<double> missed_share;
  std::optional<double> missed_low;
  std::optional<double> missed_high;

  INFERMETER_JSON_FIELDS(Sustain, duration_s, rested_s, burst_ms, sustained_ms, ratio, onset_s,
                         onset_temperature_c, throttled_by, burst_watts, sustained_watts, source,
                         calls, missed, latency_ms, missed_share, missed_low, missed_high, series)
};

// A part of a sustained run.
struct Slice {
  Duration start{};
  Duration end{};
  double median_ms = 0;
  TimedCalls timed;
  std::int64_t late = 0;
  std::int64_t dropped = 0;
  std::optional<MachineState> state;  // The machine was in this state at the slice's end.
  std::optional<double> watts;

  INFERMETER_JSON_FIELDS(Slice, start, end, median_ms, timed, late, dropped, state, watts)
};

struct Observation {
  Duration rested{};
  std::optional<double> warmer_by_c;
  std::vector<Slice> slices;
  std::optional<std::string> source;
  Duration settling{};  // The sensor takes this long to follow a change of load.
  std::optional<std::string> why_no_power;
  MachineState state_at_end;

  INFERMETER_JSON_FIELDS(Observation, rested, warmer_by_c, slices, source, settling, why_no_power,
                         state_at_end)
};

void summarise(const Json& observations, Record& record);
void estimate(Estimates& all, const Record& record, const Record* baseline);
void describe(std::vector<Row>& lines, const Record& record);
PassRow tabulate(const Record& record);

}  // namespace infermeter::sustain_pass
