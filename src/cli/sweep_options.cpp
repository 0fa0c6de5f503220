#include "cli/sweep_options.hpp"

#include <algorithm>
#include <limits>

#include "base/text.hpp"
#include "passes/spec.hpp"
#include "plan/plan_rules.hpp"
#include "prepare/model_source.hpp"

namespace infermeter::cli {
namespace {

using Text = const std::string&;

bool is_plan(Text argument) { return lower_case(argument).ends_with(".toml"); }

}  // namespace

void declare_visits(CommandLine& line, Method& method, ScheduleRequest& pace) {
  declare_passes(line, method, true);
  line.option("--repetitions", "N", "Visits that each point is to have, stored ones included",
              [&](Text text) { pace.repetitions = static_cast<int>(parse_count(text, 1, 1000)); });
  line.flag("--fresh-workers", pace.fresh_workers,
            "Start a worker for every visit, for load time and memory");
}

void settle_schedule(ScheduleRequest& pace, const MeasureOptions& measure) {
  for (const PassSpec* pass : passes_asked_by(measure.method)) {
    if (pass->is_too_long_for_visits)
      throw BadInput("{} is for run and compare: a sweep's visits are short",
                     pass->options.at(0).flag);
  }
  if (measure.budget_given) pace.budget = measure.method.budget;
  pace.method = measure.method;
  pace.fresh_workers |= std::ranges::any_of(measure.records.gates.limits, [](const Gate& gate) {
    return gate.figure().basis == Basis::launch;
  });
}

void SweepOptions::declare(CommandLine& line) {
  measure.declare(line, "Wall time for each point (3s, down to 140ms as the sweep grows)");
  line.group("Sweeping");
  declare_visits(line, measure.method, pace);
  line.option("--exclude", "AXIS=VALUE,...", "Leave out the points that match all of these",
              [&](Text text) { exclusions.emplace_back(text); });
  line.flag("--retry-failed", pace.retry_failed, "Visit failed and invalid points again");
  line.option("--order-seed", "N", "Of the order of visits (random)", [&](Text text) {
    order_seed = parse_count(text, 0, std::numeric_limits<std::int64_t>::max());
  });
  line.flag("--dry-run", dry_run, "List the points and what is stored of them; measure nothing");
}

bool SweepOptions::parse(const Arguments& arguments) {
  CommandLine line(
      "sweep",
      "Measure many points in shuffled visits, and store each visit as it ends. The same\n"
      "command again measures only what is missing. A MODEL may be a plan, FILE.toml.",
      R"(  infermeter sweep resnet-18 mobilenet --runtime onnxruntime=all,openvino --batch 1:16
  infermeter sweep nb201:all --tag search
  infermeter sweep examples/cpu-batch-sweep.toml --dry-run
  infermeter sweep vgg-16 mobilenet --batch 1:16 --exclude model=vgg-16,batch=5:16)");
  declare(line);
  if (!line.parse(arguments)) return false;
  exclusion_places_.assign(exclusions.size(), "--exclude");
  apply_plan(line);
  measure.validate();
  settle_schedule(pace, measure);
  measure.models = expand_models(measure.models);
  for (std::size_t i = 0; i < exclusions.size(); ++i) {
    if (exclusion_places_[i].empty()) continue;
    naming(exclusion_places_[i],
           [&] { exclusions[i].require_known(measure.models, measure.axes); });
  }
  return true;
}

// A flag replaces the plan's key of its name, except for those that add up.
void SweepOptions::apply_plan(CommandLine& line) {
  Arguments& models = measure.models;
  const auto plans = std::ranges::count_if(models, is_plan);
  if (plans == 0) return;
  if (plans > 1) throw BadInput("a sweep takes one plan, not {}", plans);
  const std::string file = *std::ranges::find_if(models, is_plan);
  std::erase(models, file);
  const bool models_given = !models.empty();
  const bool is_narrowed = models_given || line.was_given("--dim") || line.was_given("--shape") ||
                           line.was_given("--option");
  for (const PlanEntry& entry : read_plan(file, line.names())) {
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
      line.set(flag, entry.value);
    });
    measure.access.known_hosts_only |= entry.key == "on";
    places_.try_emplace(flag, entry.place);
    // It may be about what the command line has replaced.
    exclusion_places_.resize(exclusions.size(), is_narrowed ? "" : entry.place);
  }
  if (models.empty()) throw BadInput("{} names no model: add models = [\"resnet-18\"]", file);
}

// Flags sort before most models' names, and are the closer cause.
std::string SweepOptions::located(const std::string& error) const {
  for (const auto& [words, place] : places_) {
    if (contains(error, words + ":") || contains(error, words + " ")) {
      return fmt::format("{}: {}", place, error);
    }
  }
  return error;
}

}  // namespace infermeter::cli
