#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "measure/spread.hpp"
#include "passes/spec.hpp"

// The pass that runs a model for a long time, to see whether heat slows it.
namespace infermeter::sustain_pass {

constexpr const char* name = "sustain";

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

}  // namespace infermeter::sustain_pass
