#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "measure/pass.hpp"

namespace infermeter {

// All that the rest of the program knows of a pass. Its folder defines it as NAME_pass::spec(), and
// all_passes.inc registers it.
struct PassSpec {
  std::string name;  // This is the key of its observations, and of its entry in `failed_passes`.
  std::string field = name;  // It fills this field of a record, whose absence `missing` explains.
  bool (*is_asked)(const Method&) = nullptr;  // Without this, the pass is always made.
  bool runs_once = false;  // A sweep makes it only until one visit to the point has had it.

  // Starts the device's side for one job.
  std::unique_ptr<Pass> (*start)(const PassContext&);
  // Adds figures and warnings to the record, as a pure function of the pass's observations. There
  // is one for each visit that had the pass, and earlier passes have added their figures.
  void (*summarise)(const Json& observations, Record& record);
};

template <typename Kind>
std::unique_ptr<Pass> start_pass(const PassContext& context) {
  return std::make_unique<Kind>(context);
}

// All the passes, in the order in which they run.
std::span<const PassSpec> passes();

std::vector<const PassSpec*> passes_asked_by(const Method& method);

}  // namespace infermeter
