#include "plan/candidates.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/json.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter {
namespace {

// The search starts from the model's own batch and this one, and moves by halving and doubling.
constexpr std::int64_t first_batch = 8;
constexpr std::int64_t largest_batch = 256;

Row thread_counts(int cores) {
  Row counts;
  for (int count = 1; count < cores; count *= 2) counts.push_back(std::to_string(count));
  counts.push_back(std::to_string(cores));
  return counts;
}

Row listed_for(const std::map<std::string, Row>& by_kind, const std::string& device) {
  const auto found = by_kind.find(split(device, ':')[0]);
  return found == by_kind.end() ? Row{} : found->second;
}

Json key_in_effect(const Subject& subject, const Platform& platform) {
  Point point = subject.point;
  point.batch = subject.batch;
  point.threads = threads_for(point, platform);
  point.precision = subject.precision();
  point.choices["sizes"] = subject.sizes.value_or("");
  point.stages.clear();
  Json key = Json::array({point});
  for (const Subject& stage : subject.stages) key.push_back(key_in_effect(stage, platform));
  return key;
}

bool is_pointless(const Subject& subject) {
  const bool fixes_varying_sizes =
      subject.data && subject.data->sizes > 1 && subject.sizes != "open";
  return fixes_varying_sizes ||
         std::ranges::count(subject.warnings, "batch_overruled", &Warning::code) > 0 ||
         std::ranges::any_of(subject.stages, is_pointless);
}

}  // namespace

Candidates::Candidates(Row models, Axes given, bool tries_batches, Platform platform,
                       Preparer& preparer)
    : models_(std::move(models)),
      given_(std::move(given)),
      tries_batches_(tries_batches),
      platform_(std::move(platform)),
      preparer_(preparer) {}

// An empty value leaves the axis at its default.
std::vector<Candidates::Values> Candidates::settings_of(const RuntimeDeclaration& runtime,
                                                        const std::string& device) const {
  Row precisions = listed_for(runtime.precisions_to_try, device);
  if (given_.sample_files.contains("data") &&
      !has(runtime.widens_quantised_on, split(device, ':')[0]))
    precisions.emplace_back("int8");
  precisions.insert(precisions.begin(), "");
  const Values::value_type on_device{"device", device};
  std::vector<Values> all{{on_device}};
  for (const auto& [axis, values] : std::vector<std::pair<std::string, Row>>{
           {"precision", precisions},
           {"threads", device == "cpu" ? thread_counts(platform_.usable_cores()) : Row{""}},
           {"sizes", {"", "fixed"}},
           {"batch", tries_batches_ ? Row{"", std::to_string(first_batch)} : Row{""}}}) {
    if (!is_open(axis)) continue;
    for (const Values& before : std::exchange(all, {})) {
      for (const std::string& value : values) {
        all.push_back(before);
        if (!value.empty()) all.back().emplace_back(axis, value);
      }
    }
  }
  return all;
}

std::vector<Point> Candidates::points_at(const Axes& axes) const try {
  return expand_grid(models_, axes, preparer_).points;
} catch (const BadInput&) {
  return {};
}

// What a model cannot take is no candidate. The user's own values have been checked before.
void Candidates::add_new(std::vector<Point>& points, const std::vector<Point>& more) {
  for (const Point& point : more) try {
      const Subject subject = preparer_.check(point, platform_);
      const bool is_users = points.empty() && known_.empty();
      if ((is_users || !is_pointless(subject)) &&
          known_.insert(json_to_bytes(key_in_effect(subject, platform_))).second)
        points.push_back(point);
    } catch (const BadInput&) {
      continue;
    }
}

std::vector<Point> Candidates::first_points(const std::vector<RuntimeStatus>& runtimes) {
  std::vector<Point> points;
  add_new(points, points_at(given_));
  Row named = given_.of("runtime");
  // A compiler takes minutes to give code that is worth timing, so it is tried only by name.
  for (const RuntimeStatus& status : is_open("runtime") ? runtimes : std::vector<RuntimeStatus>{}) {
    if (status.available && !has(named, status.name) && runtime_named(status.name).compiles.empty())
      named.push_back(status.name);
  }
  for (const std::string& value : named) {
    const std::string name = split(value, '=')[0];
    const RuntimeDeclaration& runtime = runtime_named(name);
    const auto status = std::ranges::find(runtimes, runtime.name, &RuntimeStatus::name);
    Row devices = !is_open("device")         ? given_.of("device")
                  : status == runtimes.end() ? Row{"cpu"}
                                             : status->devices;
    std::erase_if(devices,
                  [](const std::string& device) { return contains(device, "(software)"); });
    for (const std::string& device : devices) {
      for (const Values& setting : settings_of(runtime, device)) {
        Axes axes = given_;
        axes.values["runtime"][""] = {value};
        for (const auto& [axis, each] : setting) axes.values[axis][""] = {each};
        add_new(points, points_at(axes));
      }
    }
  }
  return points;
}

// A pipeline's own runtime, device and threads are only a summary of its stages', so those that
// the stages do not all share are left to them.
Axes Candidates::axes_of(const Point& point) const {
  Axes axes = given_;
  for (const Axis& axis : all_axes()) {
    const std::optional<std::string> value = axis.value_in(point);
    const auto differs = [&](const Stage& stage) { return axis.value_in(stage.point) != value; };
    if (!axis.key_name.empty() ||
        (axis.scope < Axis::Scope::whole && std::ranges::any_of(point.stages, differs)))
      continue;
    axes.values.erase(axis.name);
    if (value)
      axes.values[axis.name][""] = {
          *value + (axis.name == "runtime" && point.runtime_path ? "=" + *point.runtime_path : "")};
  }
  axes.values.erase("option");
  for (const auto& [key, value] : point.options) axes.values["option"][key] = {value};
  return axes;
}

std::vector<Point> Candidates::neighbours_of(const Point& point) {
  std::vector<Point> neighbours;
  const auto add = [&](const std::string& axis, const std::string& key, const std::string& value) {
    Axes axes = axes_of(point);
    axes.values[axis][key] = {value};
    std::vector<Point> more = points_at(axes);
    std::erase_if(more, [&](const Point& each) {
      return each.model != point.model || each.dims != point.dims || each.shapes != point.shapes;
    });
    add_new(neighbours, more);
  };
  const std::int64_t batch = preparer_.check(point, platform_).batch;
  for (const std::int64_t other : {batch / 2, batch * 2}) {
    if (tries_batches_ && is_open("batch") && other >= 1 && other <= largest_batch)
      add("batch", "", std::to_string(other));
  }
  for (const std::string& option :
       listed_for(runtime_named(point.runtime).options_to_try, point.device)) {
    const Row parts = split(option, '=');
    if (is_open("option") && !point.options.contains(parts[0]))
      add("option", parts[0], parts.at(1));
  }
  return neighbours;
}

std::optional<Point> Candidates::plain_form(const std::string& model, const Point& point) const {
  Axes axes = axes_of(point);
  for (const char* axis : {"runtime", "device", "precision", "sizes", "rate", "concurrency"})
    axes.values.erase(axis);
  std::erase_if(axes.values["option"], [&](const auto& option) {
    return !has(runtime_named(point.runtime).library_options, option.first);
  });
  for (const Point& plain : points_at(axes)) {
    if (plain.model == model &&
        (model != point.model || (plain.dims == point.dims && plain.shapes == point.shapes)))
      return plain;
  }
  return std::nullopt;
}

}  // namespace infermeter
