#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace infermeter {

// One value of a plan, as it would be typed after a flag.
struct PlanEntry {
  std::string key;  // The flag's name without its dashes, or "model".
  std::string value;
  std::string place;  // As "plan.toml, line 3".
};

// Reads a TOML file whose keys are among `keys`. The command's other `flags` are refused by
// name. Paths in it are relative to it. Throws BadInput, with the line.
std::vector<PlanEntry> read_plan(const std::filesystem::path& file,
                                 const std::vector<std::string>& keys,
                                 const std::vector<std::string>& flags);

}  // namespace infermeter
