#pragma once

#include <optional>
#include <vector>

#include "passes/spec.hpp"

// The pass that measures a call's energy, from a power sensor's level in windows of steady load.
// docs/reference/energy.md defines its fields.
namespace infermeter::energy_pass {

constexpr const char* name = "energy";

// One unit of evidence: steady load in one launch, and the idle power that goes with it.
struct EnergyWindow {
  std::string source;
  bool paced = false;
  double seconds = 0;
  std::int64_t calls = 0;
  double settling_s = 0;
  bool settled = false;
  double watts = 0;
  std::vector<std::optional<double>> rail_watts;
  double idle_watts = 0;
  double idle_doubt_watts = 0;  // This is half of the difference between two readings.
  std::vector<std::optional<double>> idle_rail_watts;
  // A language model spent this long on its prompts, which draw these watts in a loop of their own.
  std::optional<double> prompt_seconds;
  std::optional<double> prompt_watts;

  double ms_per_call() const { return 1e3 * seconds / static_cast<double>(calls); }

  INFERMETER_JSON_FIELDS(EnergyWindow, source, paced, seconds, calls, settling_s, settled, watts,
                         rail_watts, idle_watts, idle_doubt_watts, idle_rail_watts, prompt_seconds,
                         prompt_watts)
};

struct RailEnergy {
  std::string name;
  std::string role;
  std::optional<double> mj_per_inference;
  std::optional<double> above_idle_mj;
  std::optional<double> mean_watts;
  std::optional<double> idle_watts;

  INFERMETER_JSON_FIELDS(RailEnergy, name, role, mj_per_inference, above_idle_mj, mean_watts,
                         idle_watts)
};

struct SamplerCost {
  double interval_ms = 0;
  double cpu_fraction = 0;  // This is a share of one core.

  INFERMETER_JSON_FIELDS(SamplerCost, interval_ms, cpu_fraction)
};

struct TraceMark {
  std::string load;  // This is "idle", "tight", "paced" or "prompts".
  double from_s = 0;
  double to_s = 0;

  INFERMETER_JSON_FIELDS(TraceMark, load, from_s, to_s)
};

struct PowerTrace {
  double step_s = 0;
  std::vector<std::optional<double>> watts;
  std::vector<TraceMark> marks;  // Each window has a mark.

  INFERMETER_JSON_FIELDS(PowerTrace, step_s, watts, marks)
};

struct Energy : CallEnergy {
  std::string source;
  std::string covers;
  double update_period_ms = 0;
  SamplerCost sampler;
  std::vector<RailEnergy> rails;
  std::optional<Comparison> versus_baseline;
  PowerTrace trace;

  INFERMETER_JSON_FIELDS(Energy, mj_per_inference, ci_low, ci_high, above_idle_mj,
                         above_idle_ci_low, above_idle_ci_high, mean_watts, idle_watts,
                         ms_per_inference, windows, source, covers, update_period_ms, sampler,
                         rails, versus_baseline, trace)
};

struct Observation {
  Energy sensor;  // This has only the sensor's description and its trace.
  std::vector<EnergyWindow> windows;
  // A subject with a baseline has a ratio to it for each window, unless that baseline failed.
  std::optional<std::vector<double>> ratios;

  INFERMETER_JSON_FIELDS(Observation, sensor, windows, ratios)
};

void summarise(const Json& observations, Record& record);
void estimate(Estimates& all, const Record& record, const Record* baseline);
void describe(std::vector<Row>& lines, const Record& record);
PassRow tabulate(const Record& record);
Json chart(const Record& record);

}  // namespace infermeter::energy_pass
