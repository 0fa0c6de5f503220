#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "base/input_plan.hpp"
#include "base/json_fwd.hpp"
#include "base/warning.hpp"
#include "record/point.hpp"

namespace infermeter {

struct ModelIdentity {
  std::string name;
  std::optional<std::string> path;          // Absent for a built-in network.
  std::optional<std::string> architecture;  // Of a NAS-Bench-201 network.
  std::string format;
  std::string digest;
  std::int64_t size_bytes = 0;
  std::optional<std::int64_t> parameters;
  std::optional<std::int64_t> macs;
};
INFERMETER_DECLARE_JSON(ModelIdentity);

// What a worker loads: a file on the device, or else bytes that travel in the job. Those are kept
// as a file in memory, so that load time and memory use are the same as for a saved copy.
struct Artefact {
  std::string path;
  std::shared_ptr<const MemoryFile> in_memory;

  static Artefact of(MemoryFile file);
};
INFERMETER_DECLARE_JSON(Artefact);

// A prepared point: all that a device needs to measure it.
struct Subject {
  Point point;
  ModelIdentity model;
  Artefact artefact;
  std::string precision;  // The artefact's own.
  std::int64_t batch = 1;
  std::vector<InputPlan> inputs;
  std::vector<Warning> warnings;
  std::map<std::string, std::string> missing;  // As in Record.
};
INFERMETER_DECLARE_JSON(Subject);

struct Method {
  double tolerance = 0.01;
  Duration budget = std::chrono::seconds(3);  // For each subject.
  Duration timeout = std::chrono::seconds(60);
  std::int64_t min_samples = 0;
};
INFERMETER_DECLARE_JSON(Method);

// A whole measurement. Several subjects are interleaved, and each is compared with the first.
struct Job {
  std::vector<Subject> subjects;
  Method method;
  std::string sysfs = "/sys";
};

std::string serialise(const Job& job);
// Refuses a job of another version.
Job deserialise_job(std::string_view bytes);

}  // namespace infermeter
