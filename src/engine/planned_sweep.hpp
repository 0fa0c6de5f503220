#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "engine/request.hpp"
#include "plan/identity.hpp"
#include "prepare/preparer.hpp"

namespace infermeter {

// The points of one device on a target, which may share a job.
struct DeviceGroup {
  std::shared_ptr<Executor> executor;
  Platform platform;
};

struct PlannedPoint {
  Point point;           // This is as it was requested.
  std::string identity;  // After `find_in`, this is its key in the store.
  Circumstances circumstances;
  ModelIdentity model;
  std::vector<std::string> guesses;
  std::size_t group = 0;
  std::string precision;
  std::int64_t batch = 1;
  std::optional<std::string> runtime_version;
  std::int64_t bytes = 0;  // Its prepared model and inputs have about so many.
};

// A sweep's distinct points, in the order of its plan.
struct PlannedSweep {
  std::vector<DeviceGroup> groups;
  std::vector<PlannedPoint> points;
  std::size_t excluded = 0;
  std::size_t repeated = 0;

  // Gives each point its key in the store, which may be null, for a sweep
  // with these tags.
  void find_in(const Store* store, std::vector<std::string> tags);
};

// What requests of one method and access have learnt of their targets, and may leave to the next.
struct Connections {
  std::map<std::string, std::shared_ptr<Executor>> executors;
  std::map<std::string, Installation> installations;
  std::map<std::string, DeviceGroup> groups;

  const std::shared_ptr<Executor>& executor_for(const std::string& target, const Access& access);
};

// Finds any bad input, and asks the targets for their runtimes' versions. Throws BadInput.
PlannedSweep plan_sweep(std::vector<Point> points, const Request& request, Preparer& preparer,
                        Connections& connections);

}  // namespace infermeter
