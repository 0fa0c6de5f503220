#include "engine/planned_sweep.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/machine/target.hpp"
#include "base/system/child_process.hpp"
#include "base/system/cores.hpp"
#include "base/text.hpp"
#include "networks/networks.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter {
namespace {

// A millisecond or two on a desktop core, mostly in convolutions. Smaller networks are more easily
// disturbed than those that they would correct.
constexpr const char* reference_network = "nb201:9";

// On the CPU, one reference network serves all runtimes, so that their corrected figures compare.
std::optional<Point> reference_for(const Point& point) {
  if (is_over_rpc(point.target)) return std::nullopt;
  const bool on_cpu = point.device == "cpu";
  const RuntimeDeclaration* runtime =
      on_cpu ? default_runtime_for("onnx") : &runtime_named(point.runtime);
  if (runtime == nullptr || !has(runtime->formats, "onnx")) return std::nullopt;
  return Point{.model = reference_network,
               .runtime = runtime->name,
               .runtime_path = on_cpu ? std::nullopt : point.runtime_path,
               .device = point.device,
               .target = point.target};
}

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
    const std::optional<Point> reference = reference_for(point);
    const std::string key = device_and_install(reference.value_or(point));
    const auto [position, is_new] = groups_.try_emplace(key, groups_.size());
    if (!is_new) return position->second;
    if (!connections_.groups.contains(key))
      connections_.groups.emplace(key, open_group(point, reference));
    planned_.groups.push_back(connections_.groups.at(key));
    return position->second;
  }

  DeviceGroup open_group(const Point& point, const std::optional<Point>& reference) {
    const std::shared_ptr<Executor>& executor = connections_.executors.at(point.target);
    DeviceGroup group{executor, executor->platform(request_.sysfs, method_.affinity), reference};
    if (!reference) return group;
    const Subject checked = preparer_.check(*reference, group.platform);
    const Method method{.pin_clocks = method_.pin_clocks};
    group.reference_identity = identity_of(checked, method, group.platform, survey(*reference));
    // Otherwise the correction would take a variable's or a cap's effect for the machine's drift.
    const Circumstances now = circumstances_of(checked, method, group.platform);
    if (now != Circumstances{.sizes = now.sizes})
      group.reference_identity = key_in(nullptr, group.reference_identity, now);
    if (request_.schedule.one_by_one)
      group.prepared_reference = preparer_.prepare(*reference, group.platform);
    return group;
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
  bool has_bare_points = false;
  for (PlannedPoint& planned : points) {
    planned.circumstances.tags = tags;
    const std::string key = key_in(store, planned.identity, planned.circumstances);
    has_bare_points |= key == planned.identity;
    planned.identity = key;
  }
  // Points stored under their bare identities are on the untagged scale, so the rest must be too.
  if (tags.empty() || has_bare_points) return;
  // Tags may stand for a change to the machine, which a shared scale would cancel as drift.
  for (DeviceGroup& group : groups) {
    if (group.reference)
      group.reference_identity = key_in(nullptr, group.reference_identity, {.tags = tags});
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
