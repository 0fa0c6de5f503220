#pragma once

#include <optional>
#include <vector>

#include "passes/spec.hpp"

// The pass that measures a call's energy, from a power sensor's level in windows of steady load.
namespace infermeter::energy_pass {

constexpr const char* name = "energy";

struct Observation {
  Energy sensor;  // This has only the sensor's description and its trace.
  std::vector<EnergyWindow> windows;
  // A subject with a baseline has a ratio to it for each window, unless that baseline failed.
  std::optional<std::vector<double>> ratios;

  INFERMETER_JSON_FIELDS(Observation, sensor, windows, ratios)
};

void summarise(const Json& observations, Record& record);

}  // namespace infermeter::energy_pass
