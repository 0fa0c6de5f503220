#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json_fwd.hpp"

// These are results that several passes give.
namespace infermeter {

constexpr const char* layers_field = "layers";
constexpr const char* pace_section = "pace";  // Other passes add what they measure at the pace.
constexpr const char* accuracy_section = "accuracy";
constexpr const char* data_set_section = "data_set";
constexpr const char* stages_section = "stages";
constexpr const char* serving_section = "serving";
constexpr const char* generation_section = "generation";
// A selftest reads these.
constexpr const char* energy_section = "energy";
constexpr const char* sustain_section = "sustain";
constexpr const char* clock_section = "clock_check";

// A comparison's records have a Comparison here for each figure besides the latency, by its name.
constexpr const char* ratios_section = "ratios";

// A figure that each launch gives once. The section has one for each name of --fail-if.
constexpr const char* launch_costs_section = "launch_costs";
struct LaunchFigure {
  double median = 0;
  double ci_low = 0;
  double ci_high = 0;
  std::vector<double> launches;
};
INFERMETER_DECLARE_JSON(LaunchFigure);
using LaunchFigures = std::map<std::string, LaunchFigure, std::less<>>;

struct Comparison {
  double ratio = 1;
  double ci_low = 1;
  double ci_high = 1;
  std::string verdict;
  bool converged = false;
  std::optional<std::size_t> index;  // The baseline is at this position among the records.
};
INFERMETER_DECLARE_JSON(Comparison);

// How the times of single calls are spread, in milliseconds, with 95% bounds.
struct Spread {
  double mean = 0;
  std::optional<double> p90;
  std::optional<double> p99;
  double max = 0;
  std::int64_t samples = 0;
  std::optional<double> p90_low;
  std::optional<double> p90_high;
  std::optional<double> p99_low;
  std::optional<double> p99_high;
  std::optional<double> mean_low;
  std::optional<double> mean_high;
};

// The times of calls that are not those of the latency pass.
struct CallTimes : Spread {
  double median = 0;
  int launches = 0;
  std::optional<double> ci_low;
  std::optional<double> ci_high;
  std::optional<double> min;
};
INFERMETER_DECLARE_JSON(CallTimes);

// One stage of a pipeline, as it ran. Its times are those of all its calls in one frame.
struct StageRecord {
  std::string name;
  int calls = 1;
  std::optional<double> ms;
  std::optional<double> alone_ms;
  std::string model;
  std::string runtime;
  std::string device;
  std::string precision;
  std::int64_t batch = 1;
  int threads = 1;
  std::optional<double> accuracy;
};
INFERMETER_DECLARE_JSON(StageRecord);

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

}  // namespace infermeter
