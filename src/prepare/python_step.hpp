#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "base/json.hpp"
#include "prepare/steps.hpp"

// A step of preparing whose library is Python's. Its script has a function `answer`, which gets a
// request, writes the file that is named there as `output`, and returns its notes or {error}.
// Before that, it may send {progress, text} any number of times.
namespace infermeter {

struct PythonStep {
  std::string activity;  // This reads like "compiling".
  std::filesystem::path script;
  std::filesystem::path site_packages;
  std::filesystem::path entry;    // The cache keeps the result under this name.
  std::function<Json()> request;  // It is not called if the cache has the result.
};

struct StepResult {
  Artefact file;
  Json notes;
};

// Also tells the subject how long the step took, or that it came from the cache. Throws Failure.
StepResult take_step(const PythonStep& step, const CompileSettings& settings, Subject& subject);

// Lists the names and versions of all that a script may import.
std::string wheels_in(const std::filesystem::path& site_packages);

}  // namespace infermeter
