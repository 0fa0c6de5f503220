#include "engine/engine.hpp"

#include <algorithm>
#include <utility>

#include "analysis/settings.hpp"
#include "base/machine/target.hpp"
#include "engine/host_steps.hpp"
#include "passes/summary.hpp"
#include "plan/grid.hpp"
#include "prepare/twins.hpp"
#include "record/layer_diff.hpp"
#include "store/waiting_records.hpp"

namespace infermeter {
namespace {

// All the points of a comparison are loaded at once.
constexpr std::size_t most_compared = 64;
constexpr std::size_t most_notes = 10;

// A job runs on one machine. That of an RPC server runs here.
void require_one_machine(const std::vector<Point>& points) {
  const auto runs_on = [](const Point& point) {
    return is_over_rpc(point.target) ? "local" : point.target;
  };
  for (const Point& point : points) {
    if (runs_on(point) == runs_on(points[0])) continue;
    throw BadInput(
        "compare takes turns on one machine, so it cannot have both {} and {}: use `run` for a "
        "table of both",
        points[0].target, point.target);
  }
}

std::vector<std::vector<Point>> grouped_by_model(const std::vector<Point>& points) {
  std::vector<std::vector<Point>> groups;
  for (const Point& point : points) {
    auto group = std::ranges::find_if(
        groups, [&](const auto& known) { return is_same_cut(known[0], point); });
    if (group == groups.end()) group = groups.emplace(group);
    group->push_back(point);
  }
  return groups;
}

}  // namespace

Store& Resources::store_at(const std::filesystem::path& path) {
  if (!store || store->path() != path || !exists(path))
    store.emplace(Store::open_for_writing(path));
  return *store;
}

Engine::Engine(Request& request, Resources& resources, EngineListener listener)
    : request_(request),
      resources_(resources),
      listener_(std::move(listener)),
      preparer_({.timeout = request.method.compile_timeout, .on_progress = listener_.on_progress}),
      grid_(expand_grid(
          request.sampling == Sampling::by_version ? versions() : expand_models(request.models),
          request.axes, preparer_)) {
  for (std::size_t i = 0; i < std::min(grid_.notes.size(), most_notes); ++i)
    listener_.on_note("skipped, as " + grid_.notes[i]);
  if (grid_.notes.size() > most_notes)
    listener_.on_note(fmt::format("skipped {} more", grid_.notes.size() - most_notes));

  request.gates.require_figures_of(points());

  const Access& access = request.access;
  const Method& method = request.method;
  const Json way{access.ssh_config,
                 access.cache_bytes,
                 access.timeout,
                 request.sysfs,
                 method.affinity,
                 method.pin_clocks,
                 method.allow_software_device};
  if (way != std::exchange(resources.way_to_targets, way)) resources.connections = {};
}

Results Engine::measure() {
  if (request_.sampling == Sampling::resumable) return sweep();
  if (request_.sampling == Sampling::by_version) return measure_versions();
  const std::vector<std::vector<Point>> all = jobs();
  check_for_passes(points(), {request_.method, preparer_, request_.folder});
  for (const Point& point : points()) preparer_.check(point, machine_of(point).platform);
  require_usable_store(request_.store_path());

  Results results;
  try {
    for (std::size_t i = 0; i < all.size(); ++i) {
      const std::string count = all.size() > 1 ? fmt::format("{}/{} ", i + 1, all.size()) : "";
      const std::string name =
          all[i].size() > 1 ? fmt::format("comparing {} points", all[i].size()) : all[i][0].model;
      std::vector<Record> records =
          measure_job({all[i], baselines_, request_.method}, count + name);
      apply_stored_history(records, request_.store_path());
      results.records.insert(results.records.end(), records.begin(), records.end());
      save_records(request_.store_path(), records);
    }
  } catch (const Failure& failure) {
    results.stopped_by = failure.what();
  }
  return results;
}

const Engine::Machine& Engine::machine_of(const Point& point) {
  const auto [known, is_new] = machines_.try_emplace(point.target);
  if (!is_new) return known->second;
  try {
    known->second.platform = resources_.connections.executor_for(point.target, request_.access)
                                 ->platform(request_.sysfs, request_.method.affinity);
  } catch (const BadInput&) {
    throw;
  } catch (const Failure& failure) {
    known->second.error = failure.what();
  }
  return known->second;
}

// The points of each job.
std::vector<std::vector<Point>> Engine::jobs() {
  std::vector<std::vector<Point>> all;
  if (request_.sampling == Sampling::interleaved) {
    choose_baselines();
    all = {points()};
  } else if (request_.sampling == Sampling::by_model) {
    all = grouped_by_model(points());
  } else {
    for (const Point& point : points()) all.push_back({point});
  }
  if (request_.folder && all.size() > 1)
    throw BadInput("--save-layers takes one model at one set of sizes, not {}", all.size());
  return all;
}

// Each later model is set against the first. With one model, each point is set against the first.
void Engine::choose_baselines() {
  const std::size_t count = points().size();
  if (count < 2)
    throw BadInput("compare needs two points: give two models, or two values of an axis");
  if (count > most_compared)
    throw BadInput("compare takes at most {} points, not {}", most_compared, count);
  require_one_machine(points());
  for (const Point& point : points()) {
    if (point.generates() != points()[0].generates())
      throw BadInput(
          "a generation cannot be compared with one call: {} and {} are not both language models",
          points()[0].model, point.model);
  }
  baselines_ = baselines_of(grid_);
  Gates& gates = request_.gates;
  gates.old_points = points_of_first_model(grid_) % count;
  const auto checked = [&](const Point& point) {
    return preparer_.check(point, machine_of(point).platform);
  };
  for (std::size_t i = std::max<std::size_t>(gates.old_points, 1); gates.lowest_cosine && i < count;
       ++i) {
    const Point& baseline = points()[baselines_.at(i)];
    if (const auto reason = why_no_twin(checked(points()[i]), checked(baseline))) {
      throw BadInput("the outputs of {} and {} cannot be compared: {}", baseline.model,
                     points()[i].model, *reason);
    }
  }
}

std::vector<Record> Engine::measure_job(const Batch& batch, const std::string& label) {
  const auto show = [&](const Progress& now) {
    const std::string step = now.pass.empty() ? fmt::format("launch {}", now.rounds + 1) : now.pass;
    listener_.on_progress(now.budget_used, fmt::format("{:<10} {}", step, label));
  };
  show({});
  std::vector<Record> records;
  for (const Evidence& evidence : gather(batch, show)) {
    Record& record = records.emplace_back(summarise(evidence));
    record.tags = request_.tags;
    if (!request_.why_new) continue;
    record.missing["versus_baseline"] = "the model is new, as " + *request_.why_new;
    warn(record.warnings, "new_model",
         "The model is new, as {}, so it is compared with nothing. Only --fail-if judges it.",
         *request_.why_new);
  }
  const VaryingSettings settings(records);
  for (Record& record : records) {
    // A stored record has lost its baseline's position.
    if (record.sections.contains(layer_diff_section))
      record.sections[baseline_section] =
          settings.label(record.versus_baseline.value().index.value());
  }
  add_ratios(records, request_.gates.allowances);
  return records;
}

std::vector<Evidence> Engine::gather(const Batch& batch, const ProgressListener& on_progress) try {
  return run(batch, on_progress);
} catch (const std::exception& error) {
  std::vector<Evidence> found;
  for (const Point& point : batch.points) {
    const Subject subject{.point = point,
                          .model = preparer_.source(point).identity,
                          .batch = point.batch.value_or(1)};
    found.push_back(failed_visit(subject, batch.method, machine_of(point).platform, error.what()));
  }
  return found;
}

std::vector<Evidence> Engine::run(const Batch& batch, const ProgressListener& on_progress) {
  const std::vector<Point>& points = batch.points;
  Job job{.method = batch.method,
          .sysfs = request_.sysfs,
          .visits = batch.visits,
          .scope = batch.scope};
  for (const Point& point : points) {
    if (const auto& error = machine_of(point).error) throw Failure("{}", *error);
    job.subjects.push_back(preparer_.prepare(point, machine_of(point).platform));
  }
  for (std::size_t i = 0; i < batch.baselines.size(); ++i)
    job.subjects.at(i).baseline = batch.baselines[i];
  pair_twins(job.subjects, request_.gates.lowest_cosine || batch.scope == Job::Scope::checks);
  const Platform& platform = machine_of(points[0]).platform;
  const Finisher finish = prepare_for_passes(
      job.subjects, platform, {batch.method, preparer_, request_.folder, setting_labels});

  std::vector<Evidence> found(points.size());
  try {
    const auto keep = [&](std::size_t subject, Evidence evidence) {
      found.at(subject) = std::move(evidence);
    };
    run_to_end(*resources_.connections.executor_for(points[0].target, request_.access), job,
               {keep, on_progress});
  } catch (const Failure& failure) {
    for (std::size_t i = 0; i < found.size(); ++i)
      found[i] = failed_visit(job.subjects[i], job.method, platform, failure.what());
  }
  finish(found);
  for (const Point& point : points) preparer_.require_unchanged(point);
  return found;
}

}  // namespace infermeter
