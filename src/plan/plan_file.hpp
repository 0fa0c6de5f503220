#pragma once

#include <filesystem>
#include <string>
#include <string_view>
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

// Tells a pipeline, which has [[stage]] tables, from a plan. Throws BadInput if it is no TOML.
bool has_stages(const std::filesystem::path& file);

// Reads a pipeline in the same way. Each stage also gets the keys before the first table, unless it
// has its own. Paths are relative to `named`, which is where the user knows the file.
std::vector<std::vector<PlanEntry>> read_stages(const std::filesystem::path& file,
                                                const std::filesystem::path& named,
                                                const std::vector<std::string>& keys);

// Throws BadInput, beginning with the line, if a plan's text is past a limit. toml++ recurses once
// for each part of a dotted key, and its time grows with the square of their number.
void require_plan_within_limits(std::string_view text);

// A plan may come from anyone, as in a pull request. So it says only what to measure and how. It
// cannot run a program, load code, reach a stranger's machine, or write outside its own folder.

// Throws BadInput if only the command line may give this value.
void require_harmless(const PlanEntry& entry, const std::filesystem::path& plan);

}  // namespace infermeter
