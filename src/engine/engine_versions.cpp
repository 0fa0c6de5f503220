#include <algorithm>

#include "base/lists.hpp"
#include "engine/engine.hpp"
#include "engine/host_steps.hpp"
#include "engine/steps.hpp"
#include "prepare/git/versions.hpp"
#include "store/waiting_records.hpp"

// The engine's part for one file's versions in git.
namespace infermeter {
namespace {

// A version that is further from its neighbour in the turns shares less of the machine's state.
constexpr std::int64_t most_versions_at_once = 8;
// A runtime holds a model several times over while it loads, and the machine needs room too.
constexpr std::int64_t memory_for_each_byte = 8;

Method method_for(Look look, Method method) {
  if (look == Look::first) {
    // Layers explain a step, and the first look has found none yet.
    method.passes.erase(layers_field);
    return method;
  }
  method.budget *= look == Look::second ? 2 : 5;
  method.is_quick = false;
  return method;
}

}  // namespace

// Only a version tells where its weights lie, so the commits are listed again once it has.
Row Engine::versions() {
  git::Versions all(request_.models.at(0), request_.revisions);
  Row distinct;
  for (bool has_new_paths = true; std::exchange(has_new_paths, false);) {
    distinct.clear();
    left_out_.clear();
    Json last_state;
    const Row names = all.names();
    for (const std::string& name : names) {
      listener_.on_progress(0, "reading " + name);
      try {
        const Point point =
            is_toml(name) ? expand_grid({name}, {}, preparer_).points.at(0) : Point{.model = name};
        const ModelSource source = preparer_.source(point);
        has_new_paths |= all.watch(source.checkout.value().paths);
        // A pipeline's file also has its stages' settings.
        const Json state = Json::array({source.identity.digest, without_models(point).stages});
        if (state != std::exchange(last_state, state)) distinct.push_back(name);
      } catch (const git::Unfetched&) {
        throw;
      } catch (const BadInput& error) {
        if (name == names.back() && distinct.empty()) throw;
        left_out_.emplace_back(error.what());
      }
    }
  }
  if (all.is_shallow())
    listener_.on_note("this clone is shallow, so older versions may be missing");
  return distinct;
}

Results Engine::measure_versions() {
  const std::vector<std::size_t> firsts = baselines_of(grid_);
  const std::size_t settings = points_of_first_model(grid_);
  std::vector<std::vector<Point>> all(settings);
  for (std::size_t i = 0; i < points().size(); ++i) {
    const Point& point = points()[i];
    try {
      preparer_.check(point, machine_of(point).platform);
      all[i < settings ? i : firsts[i]].push_back(point);
    } catch (const BadInput& error) {
      // The flags are meant for the newest version.
      if (grid_.model_of[i] == grid_.model_of.back()) throw;
      left_out_.emplace_back(error.what());
    }
  }
  check_for_passes(points(), {request_.method, preparer_, request_.folder});
  require_usable_store(request_.store_path());

  Results results;
  try {
    for (const std::vector<Point>& versions : all) {
      if (versions.empty()) continue;
      std::vector<Record> records = measure_series(versions);
      apply_stored_history(records, request_.store_path());
      for (Record& record : records) {
        if (record.versus_baseline) record.versus_baseline->index.value() += results.records.size();
      }
      results.records.insert(results.records.end(), records.begin(), records.end());
      save_records(request_.store_path(), records);
    }
  } catch (const Failure& failure) {
    results.stopped_by = failure.what();
  }
  if (!results.stopped_by && !left_out_.empty()) {
    for (const std::string& reason : left_out_) listener_.on_note("left out " + reason);
    results.stopped_by = fmt::format("{} of the versions could not be measured", left_out_.size());
  }
  return results;
}

std::vector<Record> Engine::measure_series(const std::vector<Point>& versions) {
  std::int64_t largest = 1;
  for (const Point& point : versions)
    largest = std::max(largest, preparer_.source(point).identity.size_bytes);
  const std::int64_t at_once = std::clamp<std::int64_t>(
      machine_of(versions[0]).platform.memory_bytes / memory_for_each_byte / largest, 2,
      most_versions_at_once);
  const auto measure = [&](const std::vector<std::size_t>& members, Look look) {
    std::vector<std::size_t> baselines(members.size());
    for (std::size_t i = 1; i < members.size(); ++i) baselines[i] = i - 1;
    return measure_job(
        {transformed(members, [&](std::size_t i) { return versions[i]; }), baselines,
         method_for(look, request_.method)},
        fmt::format("{}versions {} to {} of {}", look == Look::first ? "" : "again, ",
                    members.front() + 1, members.back() + 1, versions.size()));
  };
  return find_steps(versions.size(), at_once, measure);
}

}  // namespace infermeter
