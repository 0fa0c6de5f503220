#include "cli/plan_options.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "plan/plan_file.hpp"
#include "prepare/model_source.hpp"

namespace infermeter::cli {

PlanOptions::PlanOptions(Request& request, const CommandLine& line)
    : request_(request), exclusion_places_(request.exclusions.size(), "--exclude") {
  const auto is_plan = [](const std::string& model) {
    return lower_case(model).ends_with(".toml");
  };
  const auto plans = std::ranges::count_if(request.models, is_plan);
  if (plans > 1) throw BadInput("a sweep takes one plan, not {}", plans);
  if (plans == 1) apply(std::string(*std::ranges::find_if(request.models, is_plan)), line);
}

// A flag replaces the plan's key of its name, except for those that add up.
void PlanOptions::apply(const std::string& file, const CommandLine& line) {
  const std::vector<Option> options = options_of(request_);
  Row keys{"model"};
  for (const Option& option : options) {
    if (option.is_for_plans) keys.push_back(option.flag.substr(2));
  }
  std::ranges::sort(keys);
  Row& models = request_.models;
  std::erase(models, file);
  const bool models_given = !models.empty();
  const bool is_narrowed = models_given || line.was_given("--dim") || line.was_given("--shape") ||
                           line.was_given("--option");
  for (const PlanEntry& entry : read_plan(file, keys, line.names())) {
    const std::string flag = "--" + entry.key;
    if (entry.key == "model" && !models_given) {
      naming(entry.place, [&] {
        expand_models({entry.value});
        require_harmless(entry, file);
      });
      models.push_back(entry.value);
      places_.try_emplace(entry.value, entry.place);
    }
    if (entry.key == "model") continue;
    if (line.was_given(flag) && !has({"tag", "exclude", "fail-if"}, entry.key)) continue;
    naming(fmt::format("{}: {}", entry.place, entry.key), [&] {
      require_harmless(entry, file);
      std::ranges::find(options, flag, &Option::flag)->set(entry.value);
    });
    request_.access.known_hosts_only |= entry.key == "on";
    places_.try_emplace(flag, entry.place);
    // An exclusion may be about what the command line has replaced.
    exclusion_places_.resize(request_.exclusions.size(), is_narrowed ? "" : entry.place);
  }
  if (models.empty()) throw BadInput("{} names no model: add models = [\"resnet-18\"]", file);
}

void PlanOptions::require_known_exclusions() const {
  if (request_.exclusions.empty()) return;
  const Row models = expand_models(request_.models);
  for (std::size_t i = 0; i < request_.exclusions.size(); ++i) {
    if (!exclusion_places_[i].empty())
      naming(exclusion_places_[i],
             [&] { request_.exclusions[i].require_known(models, request_.axes); });
  }
}

// Flags sort before most models' names, and are the closer cause.
std::string PlanOptions::located(const std::string& error) const {
  for (const auto& [words, place] : places_) {
    if (contains(error, words + ":") || contains(error, words + " ")) {
      return fmt::format("{}: {}", place, error);
    }
  }
  return error;
}

}  // namespace infermeter::cli
