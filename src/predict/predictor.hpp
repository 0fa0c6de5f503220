#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "predict/held_out.hpp"
#include "predict/kernel_costs.hpp"
#include "predict/space_costs.hpp"
#include "record/record.hpp"

namespace infermeter::predict {

// These name a device, a runtime and their settings, for people to read.
using Settings = std::map<std::string, std::string>;

// A predictor is all that was learned. It has either kernels or a space.
struct Predictor {
  Settings settings;
  std::string learned_at;
  HeldOut held_out;
  Calibration calibration;
  std::optional<KernelCosts> kernels;
  std::optional<SpaceCosts> space;
};

// Returns the settings of a record that a predictor holds for. They name no host and no address.
Settings settings_of(const Record& record);

// The file is JSON with only numbers and names, so nothing in it can run. Both throw BadInput.
void save_predictor(const std::filesystem::path& file, const Predictor& predictor);
Predictor load_predictor(const std::filesystem::path& file);

}  // namespace infermeter::predict
