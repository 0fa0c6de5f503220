#include <algorithm>

#include "base/units.hpp"
#include "engine/engine.hpp"
#include "engine/sweep.hpp"
#include "stats/stopping.hpp"

// The engine's resumable way of sampling.
namespace infermeter {
namespace {

std::string state_of(const std::optional<Record>& stored, int owed) {
  if (!stored) return "new";
  if (stored->status != Status::ok) return std::string(status_name(stored->status));
  return owed > 0 ? "incomplete" : "stored";
}

Schedule schedule_for(const PlannedSweep& planned, const Request& request) {
  const auto has_queue = [](const DeviceGroup& group) { return group.executor->has_queue(); };
  return {request.schedule, planned.points.size(), std::ranges::any_of(planned.groups, has_queue)};
}

std::string describe(const SweepProgress& now, Duration spent) {
  std::string text =
      fmt::format("visit {} of {}", now.visits_made, now.visits_made + now.visits_left);
  if (now.visits_made < 3) return text;
  return fmt::format("{}, about {} left", text,
                     format_time_span(spent / now.visits_made * now.visits_left));
}

}  // namespace

PlannedSweep Engine::plan() {
  listener_.on_progress(0, fmt::format("checking {} points", points().size()));
  PlannedSweep planned =
      plan_sweep(std::move(grid_.points), request_, preparer_, resources_.connections);
  if (planned.repeated > 0)
    listener_.on_note(
        fmt::format("points that repeat others are measured once: {}", planned.repeated));
  // The user may yet install a runtime that is missing.
  std::erase_if(resources_.connections.installations,
                [](const auto& each) { return !each.second.runtime; });
  return planned;
}

Results Engine::sweep() {
  PlannedSweep planned = plan();
  Store& store = resources_.store_at(request_.store_path());
  planned.find_in(&store, request_.tags);
  const Schedule schedule = schedule_for(planned, request_);
  Sweep sweep(planned, schedule, request_, preparer_, store);
  Results results;
  const Duration start = system_clock().now();
  try {
    sweep.run([&](const SweepProgress& now) {
      const auto made = static_cast<double>(now.visits_made);
      listener_.on_progress(made / (made + static_cast<double>(now.visits_left)),
                            describe(now, system_clock().now() - start));
    });
  } catch (const Failure& failure) {
    results.stopped_by = failure.what();
  }
  const bool with_samples = planned.points.size() <= request_.most_points_with_samples;
  results.records = sweep.records(with_samples ? Store::Samples::include : Store::Samples::omit);
  return results;
}

Preview Engine::preview() {
  PlannedSweep planned = plan();
  std::optional<Store> store;
  if (exists(request_.store_path())) store.emplace(Store::open_for_reading(request_.store_path()));
  planned.find_in(store ? &*store : nullptr, request_.tags);
  const Schedule schedule = schedule_for(planned, request_);
  Preview preview{.excluded = planned.excluded};
  for (PlannedPoint& point : planned.points) {
    const auto stored = store ? store->standing(point.identity) : std::nullopt;
    const int owed = schedule.visits_owed(stored ? &*stored : nullptr);
    // A point that converges stops early.
    const int made = stored ? static_cast<int>(stored->sweep.value().visits.size()) : 0;
    const int to_converge = std::max(stats::fewest_rounds_to_converge - made, 1);
    preview.least_time +=
        schedule.visit_length() * (schedule.allows_revisits() ? std::min(owed, to_converge) : owed);
    preview.points.push_back({std::move(point), state_of(stored, owed), owed});
  }
  return preview;
}

}  // namespace infermeter
