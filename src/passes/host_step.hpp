#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "measure/testbed.hpp"
#include "prepare/preparer.hpp"
#include "record/evidence.hpp"

// The part of a pass that needs the model's graph, and so runs on the host. It lies in the pass's
// folder `host`, as NAME_pass::host_step(). Most passes have none.
namespace infermeter {

struct HostContext {
  const Method& method;
  Preparer& preparer;
  std::optional<std::filesystem::path> folder;  // The pass may save files here.
  // This gives the words that tell some records of one model apart.
  std::function<Row(const std::vector<Record>&)> labels_of;
};

// Completes the pass's observations when they come back, with one Evidence for each subject.
using Finisher = std::function<void(std::span<Evidence>)>;

struct HostStep {
  std::string pass;
  // Adds to the subjects of one job what the device needs. Throws Failure.
  Finisher (*prepare)(std::span<Subject>, const Platform& target, const HostContext&);
  // Throws BadInput, before anything is measured, if the pass cannot take these points.
  void (*check)(const std::vector<Point>&, const HostContext&) = nullptr;
};

}  // namespace infermeter
