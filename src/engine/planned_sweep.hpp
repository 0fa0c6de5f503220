#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "executors/executor.hpp"
#include "plan/exclusion.hpp"
#include "plan/identity.hpp"
#include "prepare/preparer.hpp"

namespace infermeter {

// A device on a target, and the reference network that corrects the points on it.
struct DeviceGroup {
  std::shared_ptr<Executor> executor;
  Platform platform;
  std::optional<Point> reference;
  std::string reference_identity;
  std::optional<Subject> prepared_reference;  // Only if it is to serve several itineraries.
};

struct PlannedPoint {
  Point point;           // As requested.
  std::string identity;  // After `find_in`, this is its key in the store.
  Circumstances circumstances;
  ModelIdentity model;
  std::vector<std::string> guesses;
  std::size_t group = 0;
  std::string precision;
  std::int64_t batch = 1;
  std::optional<std::string> runtime_version;
  std::int64_t bytes = 0;  // Roughly, of its prepared model and inputs.
};

// A sweep's distinct points, in the order of its plan.
struct PlannedSweep {
  std::vector<DeviceGroup> groups;
  std::vector<PlannedPoint> points;
  std::size_t excluded = 0;
  std::size_t repeated = 0;

  // Gives each stop and reference its key in the store, which may be null, for a sweep with these
  // tags.
  void find_in(const Store* store, std::vector<std::string> tags);
};

// What itineraries of one method and access have learnt of their targets, for the next.
struct Contacts {
  std::map<std::string, std::shared_ptr<Executor>> executors;
  std::map<std::string, Installation> installations;
  std::map<std::string, DeviceGroup> groups;
};

// Finds any bad input, and asks the targets for their runtimes' versions. Throws BadInput.
PlannedSweep plan_sweep(std::vector<Point> points, const std::vector<Exclusion>& exclusions,
                        const Method& method, const std::string& sysfs, Preparer& preparer,
                        const Access& access = {}, Contacts* contacts = nullptr);

}  // namespace infermeter
