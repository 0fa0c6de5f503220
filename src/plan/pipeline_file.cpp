#include "plan/pipeline_file.hpp"

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "networks/networks.hpp"
#include "plan/plan_file.hpp"
#include "prepare/model_source.hpp"

namespace infermeter {
namespace {

constexpr std::size_t most_stages = 64;
constexpr std::int64_t most_calls_per_frame = 100'000;

Row stage_keys() {
  Row keys{"model", "name", "calls", "input", "data", "labels", "seed"};
  for (const Axis& axis : all_axes()) {
    if (axis.scope < Axis::Scope::whole) keys.push_back(axis.name);
  }
  return keys;
}

std::int64_t whole_number(const std::string& text, std::int64_t least, std::int64_t most) {
  const std::int64_t number = parse_integer(trimmed(text)).value_or(-1);
  if (number < least || number > most)
    throw BadInput("'{}' is not a whole number from {} to {}", text, least, most);
  return number;
}

void take(StagePlan& stage, const PlanEntry& entry) {
  const auto& [key, value, place] = entry;
  if (key == "model") {
    require_no_pipeline(value);
    const Row models = expand_models({value});
    if (models.size() != 1)
      throw BadInput("a stage has one model, and these are {}", models.size());
    stage.model = models[0];
    stage.place = place;
  } else if (key == "name") {
    stage.name = trimmed(value);
  } else if (key == "calls") {
    stage.calls = static_cast<int>(whole_number(value, 1, most_calls_per_frame));
  } else if (key == "seed") {
    stage.axes.seed = whole_number(value, 0, std::numeric_limits<std::int64_t>::max());
    stage.has_seed = true;
  } else if (key == "input") {
    stage.axes.add_input(value);
  } else if (find_axis(key) == nullptr) {
    stage.axes.sample_files[key] = value;
  } else {
    stage.axes.add(key, value);
  }
}

std::string at_revision(const std::string& model, const std::string& revision) {
  if (git::is_git_name(model) || !networks::expand_name(model).empty()) return model;
  return fmt::format(
      "git:{}:./{}", revision,
      std::filesystem::path(model).lexically_proximate(std::filesystem::current_path()).string());
}

void name_each(std::vector<StagePlan>& stages) {
  Row names;
  for (StagePlan& stage : stages) {
    if (has(names, stage.name))
      throw BadInput("{}: two stages are named '{}'", stage.place, stage.name);
    const std::string own = std::filesystem::path(stage.model).filename();
    for (int count = 1; stage.name.empty() || has(names, stage.name); ++count)
      stage.name = count == 1 ? own : fmt::format("{}#{}", own, count);
    names.push_back(stage.name);
  }
}

}  // namespace

std::vector<StagePlan> read_pipeline(const std::string& name) {
  std::optional<git::Checkout> checkout;
  if (git::is_git_name(name)) checkout = git::check_out(name);
  const std::filesystem::path named =
      checkout ? checkout->in_work_tree : std::filesystem::path(name);
  const auto tables = read_stages(checkout ? checkout->file : named, named, stage_keys());
  if (tables.size() > most_stages)
    throw BadInput("{} has more than the limit of {} stages", name, most_stages);
  std::vector<StagePlan> stages;
  for (const std::vector<PlanEntry>& entries : tables) {
    StagePlan& stage = stages.emplace_back();
    for (PlanEntry entry : entries) {
      if (checkout && entry.key == "model")
        entry.value = at_revision(entry.value, checkout->origin.revision);
      naming(fmt::format("{}: {}", entry.place, entry.key), [&] {
        const Axis* axis = find_axis(entry.key);
        const bool has_keys = entry.key == "input" || (axis != nullptr && !axis->key_name.empty());
        if (!has_keys && std::ranges::count(entries, entry.key, &PlanEntry::key) > 1)
          throw BadInput("a stage takes one value, and the command line a list");
        take(stage, entry);
        require_harmless(entry, named);
      });
    }
  }
  name_each(stages);
  return stages;
}

}  // namespace infermeter
