#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json_fwd.hpp"
#include "record/comparison.hpp"

// A record's fields on energy, which docs/energy.md defines.
namespace infermeter {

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
  double idle_doubt_watts = 0;  // Half of the difference between two readings of it.
  std::vector<std::optional<double>> idle_rail_watts;

  double ms_per_call() const { return 1e3 * seconds / static_cast<double>(calls); }
};
INFERMETER_DECLARE_JSON(EnergyWindow);

struct CallEnergy {
  std::optional<double> mj_per_inference;
  std::optional<double> ci_low;
  std::optional<double> ci_high;
  double above_idle_mj = 0;
  std::optional<double> above_idle_ci_low;
  std::optional<double> above_idle_ci_high;
  double mean_watts = 0;
  double idle_watts = 0;
  double ms_per_inference = 0;
  int windows = 0;
};
INFERMETER_DECLARE_JSON(CallEnergy);

struct RailEnergy {
  std::string name;
  std::string role;
  std::optional<double> mj_per_inference;
  std::optional<double> above_idle_mj;
  std::optional<double> mean_watts;
  std::optional<double> idle_watts;
};
INFERMETER_DECLARE_JSON(RailEnergy);

struct SamplerCost {
  double interval_ms = 0;
  double cpu_fraction = 0;  // Of one core.
};
INFERMETER_DECLARE_JSON(SamplerCost);

struct TraceMark {
  std::string load;  // "idle", "tight" or "paced".
  double from_s = 0;
  double to_s = 0;
};
INFERMETER_DECLARE_JSON(TraceMark);

struct PowerTrace {
  double step_s = 0;
  std::vector<std::optional<double>> watts;
  std::vector<TraceMark> marks;  // The windows.
};
INFERMETER_DECLARE_JSON(PowerTrace);

struct Energy : CallEnergy {
  std::string source;
  std::string covers;
  double update_period_ms = 0;
  SamplerCost sampler;
  std::vector<RailEnergy> rails;
  std::optional<Comparison> versus_baseline;
  PowerTrace trace;
};
INFERMETER_DECLARE_JSON(Energy);

}  // namespace infermeter
