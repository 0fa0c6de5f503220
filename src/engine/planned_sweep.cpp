#include "engine/planned_sweep.hpp"

#include <algorithm>
#include <set>

#include "base/digest.hpp"
#include "base/error.hpp"
#include "base/machine/target.hpp"
#include "base/system/child_process.hpp"
#include "base/system/cores.hpp"
#include "base/text.hpp"
#include "networks/networks.hpp"

namespace infermeter {
namespace {

std::string device_and_install(const Point& point) {
  return join({point.target, point.device, point.runtime, point.runtime_path.value_or("")}, "\n");
}

class Planner {
 public:
  Planner(const Request& request, Preparer& preparer, Connections& connections)
      : request_(request),
        method_(request.method),
        preparer_(preparer),
        connections_(connections) {}

  PlannedSweep plan(std::vector<Point> points) {
    const auto is_excluded = [&](const Point& point) {
      return std::ranges::any_of(request_.exclusions,
                                 [&](const auto& rule) { return rule.covers(point); });
    };
    planned_.excluded = std::erase_if(points, is_excluded);
    const bool at_once = std::ranges::all_of(points, Preparer::is_light);
    std::vector<PlannedPoint> all;
    all.reserve(points.size());
    for (Point& point : points) {
      survey(point);
      for (const Stage& stage : point.stages) survey(stage.point);
      const std::size_t group = group_of(point);
      all.push_back({.point = std::move(point), .group = group});
    }
    examine_all(all, at_once);
    std::set<std::string> known;
    for (PlannedPoint& planned : all) {
      Point in_effect = planned.point;
      in_effect.batch = planned.batch;
      in_effect.threads = threads_for(planned.point, planned_.groups[planned.group].platform);
      in_effect.precision = planned.precision;
      in_effect.choices["sizes"] = planned.circumstances.sizes.value_or("");
      if (is_excluded(in_effect)) {
        ++planned_.excluded;
      } else if (!known.insert(key_in(nullptr, planned.identity, planned.circumstances)).second) {
        ++planned_.repeated;
      } else {
        planned_.points.push_back(std::move(planned));
      }
    }
    if (planned_.points.empty()) throw BadInput("the exclusions leave nothing to measure");
    return std::move(planned_);
  }

 private:
  std::size_t group_of(const Point& point) {
    // The CPU's points share jobs whatever their runtime, so that their visits are shuffled.
    const std::string key = point.device == "cpu" && !is_over_rpc(point.target)
                                ? point.target
                                : device_and_install(point);
    const auto [position, is_new] = groups_.try_emplace(key, groups_.size());
    if (!is_new) return position->second;
    if (!connections_.groups.contains(key)) {
      const std::shared_ptr<Executor>& executor = connections_.executors.at(point.target);
      connections_.groups[key] = {executor, executor->platform(request_.sysfs, method_.affinity)};
    }
    planned_.groups.push_back(connections_.groups.at(key));
    return position->second;
  }

  const Installation& survey(const Point& point) {
    const auto& executor = connections_.executor_for(point.target, request_.access);
    const std::string key = device_and_install(point);
    if (!connections_.installations.contains(key))
      connections_.installations.emplace(key, executor->installation(point, method_));
    return connections_.installations.at(key);
  }

  // A file's analysis is probed for a crash in a copy of this process, which is slow to make for
  // each point.
  void examine_all(std::vector<PlannedPoint>& points, bool at_once) const {
    if (at_once) return for_each_index(points.size(), true, [&](auto i) { examine(points[i]); });
    std::set<std::string> opened;
    std::vector<PlannedPoint*> of_open_files;
    for (PlannedPoint& planned : points) {
      if (networks::expand_name(planned.point.model).empty() &&
          !opened.insert(planned.point.model).second)
        of_open_files.push_back(&planned);
      else
        examine(planned);
    }
    if (of_open_files.empty()) return;
    probe_as_a_whole([&] {
      for (PlannedPoint* planned : of_open_files) examine(*planned);
    });
  }

  void examine(PlannedPoint& planned) const {
    const Platform& platform = planned_.groups[planned.group].platform;
    const Installation& installation =
        connections_.installations.at(device_and_install(planned.point));
    const Subject subject = preparer_.check(planned.point, platform);
    planned.identity = identity_of(subject, method_, platform, installation);
    for (const Subject& stage : subject.stages) {
      const Installation& its_own = connections_.installations.at(device_and_install(stage.point));
      planned.identity =
          digest_of({planned.identity, identity_of(stage, method_, platform, its_own),
                     stage.sizes.value_or(""), stage.model.signature.value_or("")});
    }
    planned.precision = subject.precision();
    planned.batch = subject.batch;
    planned.circumstances = circumstances_of(subject, method_, platform);
    planned.model = subject.model;
    planned.guesses = subject.guesses;
    if (installation.runtime) planned.runtime_version = installation.runtime->version;
    planned.bytes =
        std::max(subject.model.size_bytes,
                 saturating_product(subject.model.parameters.value_or(0), sizeof(float)));
    for (const InputPlan& input : subject.inputs)
      planned.bytes += std::ssize(input.tensor.bytes.view());
  }

  const Request& request_;
  const Method& method_;
  Preparer& preparer_;
  Connections& connections_;
  PlannedSweep planned_;
  std::map<std::string, std::size_t> groups_;
};

}  // namespace

void PlannedSweep::find_in(const Store* store, std::vector<std::string> tags) {
  std::ranges::sort(tags);
  for (PlannedPoint& planned : points) {
    planned.circumstances.tags = tags;
    planned.identity = key_in(store, planned.identity, planned.circumstances);
  }
}

const std::shared_ptr<Executor>& Connections::executor_for(const std::string& target,
                                                           const Access& access) {
  std::shared_ptr<Executor>& executor = executors[target];
  if (!executor) executor = open_executor(target, access);
  return executor;
}

PlannedSweep plan_sweep(std::vector<Point> points, const Request& request, Preparer& preparer,
                        Connections& connections) {
  return Planner(request, preparer, connections).plan(std::move(points));
}

}  // namespace infermeter
