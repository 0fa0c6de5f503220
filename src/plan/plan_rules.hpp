#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "plan/plan_file.hpp"

// A plan may come from anyone, as in a pull request. So it says only what to measure and how. It
// cannot run a program, load code, reach a stranger's machine, or write outside its own folder.
namespace infermeter {

// Throws BadInput if only the command line may give this value.
void require_harmless(const PlanEntry& entry, const std::filesystem::path& plan);

}  // namespace infermeter
