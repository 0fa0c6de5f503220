#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json_fwd.hpp"
#include "base/machine/machine_state.hpp"
#include "record/comparison.hpp"
#include "record/energy.hpp"

// A record's fields on pace, heat and clocks, which docs/conditions.md defines.
namespace infermeter {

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
};
INFERMETER_DECLARE_JSON(PacedLaunch);

struct PacedLatency {
  double median = 0;
  std::optional<double> ci_low;
  std::optional<double> ci_high;
  double mean = 0;
  std::optional<double> p90;
  std::optional<double> p99;
  double max = 0;
  std::int64_t samples = 0;
  int launches = 0;
  std::optional<double> p90_low;
  std::optional<double> p90_high;
  std::optional<double> p99_low;
  std::optional<double> p99_high;
  std::optional<double> mean_low;
  std::optional<double> mean_high;
  std::optional<double> min;
};
INFERMETER_DECLARE_JSON(PacedLatency);

struct Pacing {
  double period_ms = 0;
  PacedLatency latency_ms;
  double tight_ms = 0;
  std::optional<Comparison> versus_tight;
  std::int64_t frames = 0;
  std::int64_t missed = 0;  // Late, or dropped.
  std::int64_t dropped = 0;
  std::optional<CallEnergy> energy;
  // These bound the share of the frames that is missed.
  std::optional<double> missed_low;
  std::optional<double> missed_high;
  std::optional<Comparison> versus_baseline;
};
INFERMETER_DECLARE_JSON(Pacing);

// Each has a value for each slice of time.
struct SustainSeries {
  std::vector<double> time_s;
  std::vector<double> median_ms;
  std::vector<std::optional<double>> watts;
  std::vector<std::optional<double>> temperature_c;
  std::map<std::string, std::vector<std::optional<double>>> clocks_mhz;
};
INFERMETER_DECLARE_JSON(SustainSeries);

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
  std::optional<PacedLatency> latency_ms;
  std::optional<double> missed_share;
  std::optional<double> missed_low;
  std::optional<double> missed_high;
};
INFERMETER_DECLARE_JSON(Sustain);

struct Conditions {
  MachineState before;
  MachineState after;
  std::map<std::string, double> pinned_mhz;
};
INFERMETER_DECLARE_JSON(Conditions);

}  // namespace infermeter
