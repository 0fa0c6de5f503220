#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "analysis/gates.hpp"
#include "executors/executor.hpp"
#include "plan/axes.hpp"
#include "plan/exclusion.hpp"
#include "plan/schedule.hpp"

namespace infermeter {

// How the points of a request share their machine's time.
enum class Sampling {
  one_by_one,   // Each point is measured to its end before the next.
  interleaved,  // All points take turns, and each is compared with a baseline.
  by_model,     // The points that share a model and its inputs take turns.
  by_version,   // One file's versions in git take turns, and each is compared with the one before.
  searching,    // Points are tried until the best one is known.
  resumable,    // Points get short visits in shuffled order, and stored ones are not repeated.
};

// All that a user asks of the engine. engine/options.hpp fills it from flags' texts.
struct Request {
  Sampling sampling = Sampling::one_by_one;
  Row models;
  Axes axes;
  Method method{.is_quick = true, .stops_when_gates_clear = true};
  Gates gates;
  std::string sysfs = "/sys";
  Access access;
  Row tags;
  std::optional<std::filesystem::path> db;
  std::optional<std::filesystem::path> folder;  // A pass may save files here.

  // A comparison's old model is absent for this reason, so the others are measured one by one.
  std::optional<std::string> why_new;

  std::string revisions;  // This is the range whose versions are measured.

  // These are only for a sweep.
  ScheduleRequest schedule;
  std::vector<Exclusion> exclusions;
  std::optional<std::uint64_t> order_seed;
  // A sweep of more points than this gives its records without their samples.
  std::size_t most_points_with_samples = std::numeric_limits<std::size_t>::max();

  // Checks the whole once all is set, and asks for what the gates need. Throws BadInput.
  void settle();

  std::filesystem::path store_path() const;
};

// Throws BadInput unless this machine has that folder.
void require_sysfs(const std::string& sysfs);

}  // namespace infermeter
