#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "measure/spread.hpp"
#include "record/record.hpp"
#include "worker/protocol.hpp"

namespace infermeter {

struct LaunchObservation {
  LoadReport load;
  Duration first_run{};
  Duration warm_up{};
  bool settled = false;
  std::int64_t peak_bytes = 0;
};

// A part of a sustained run.
struct Slice {
  Duration start{};
  Duration end{};
  double median_ms = 0;
  TimedCalls timed;
  std::int64_t late = 0;
  std::int64_t dropped = 0;
  std::optional<MachineState> state;  // At its end.
  std::optional<double> watts;
};

struct SustainObservation {
  Duration rested{};
  std::optional<double> warmer_by_c;
  std::vector<Slice> slices;
  std::optional<std::string> source;
  Duration settling{};  // The sensor's.
  std::optional<std::string> why_no_power;
};

// All that was seen of one subject, before any statistics.
struct Observations {
  std::optional<std::string> error;
  int threads = 1;
  std::optional<RuntimeBuild> runtime;
  std::optional<Duration> compile_time;
  std::optional<Placement> placement;
  std::optional<OutputCheck> output_check;
  std::optional<Similarity> similarity;
  std::map<std::string, int> widened;  // The quantised operators that ran in floating point.
  std::vector<Warning> warnings;
  std::vector<LaunchObservation> launches;
  std::vector<Round> rounds;
  std::vector<double> ratios;  // To the baseline, one for each round.
  std::optional<TensorReport> tensors;

  // Of the later passes.
  std::optional<Energy> energy;  // Only the sensor and its trace.
  std::vector<EnergyWindow> energy_windows;
  std::vector<double> energy_ratios;
  std::vector<PacedLaunch> paced_launches;
  std::vector<double> paced_ratios;
  std::optional<SustainObservation> sustained;
  std::map<std::string, std::string> failed_passes;

  // Over the timed blocks.
  std::int64_t samples = 0;
  std::int64_t calls = 0;
  Duration wall_time{};
  Duration cpu_time{};
  Duration time_preempted{};

  bool has_failed(const std::string& pass) const { return error || failed_passes.contains(pass); }

  std::vector<double> levels_ms() const {
    std::vector<double> levels;
    levels.reserve(rounds.size());
    for (const Round& round : rounds) levels.push_back(round.median_ms);
    return levels;
  }
};

}  // namespace infermeter
