#include <algorithm>
#include <random>

#include "analysis/settings.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/output.hpp"
#include "cli/progress_line.hpp"
#include "cli/sweep_options.hpp"
#include "engine/sweep.hpp"
#include "plan/grid.hpp"
#include "report/export/json_report.hpp"
#include "report/terminal.hpp"
#include "stats/stopping.hpp"

namespace infermeter::cli {
namespace {

PlannedSweep planned_sweep_of(const SweepOptions& options, Preparer& preparer) try {
  const MeasureOptions& measure = options.measure;
  std::vector<Point> points = grid_of(measure, preparer).points;
  std::optional<ProgressLine> line(std::in_place);
  line->show(0, fmt::format("checking {} points", points.size()));
  PlannedSweep planned_sweep = plan_sweep(std::move(points), options.exclusions, measure.method,
                                          measure.sysfs, preparer, measure.access);
  line.reset();
  if (planned_sweep.repeated > 0) {
    fmt::print(stderr, "note: points that repeat others are measured once: {}\n",
               planned_sweep.repeated);
  }
  return planned_sweep;
} catch (const BadInput& error) {
  throw BadInput("{}", options.located(error.what()));
}

std::string state_of(const std::optional<Record>& stored, int owed) {
  if (!stored) return "new";
  if (stored->status != Status::ok) return std::string(status_name(stored->status));
  return owed > 0 ? "incomplete" : "stored";
}

Exit print_dry_run(const SweepOptions& options, PlannedSweep& planned_sweep, const Schedule& pace) {
  const RecordOptions& output = options.measure.records;
  std::optional<Store> store;
  if (exists(output.store_path())) store.emplace(Store::open_for_reading(output.store_path()));
  planned_sweep.find_in(store ? &*store : nullptr, options.measure.tags);
  Json points = Json::array();
  std::vector<Row> rows{{"model", "runtime", "device", "precision", "batch", "threads", "other",
                         "state", "visits to make"}};
  std::int64_t visits = 0;
  std::int64_t fewest_visits = 0;
  for (const PlannedPoint& planned : planned_sweep.points) {
    const auto stored = store ? store->standing(planned.identity) : std::nullopt;
    const int owed = pace.visits_owed(stored ? &*stored : nullptr);
    visits += owed;
    // A point that converges points early.
    const int made = stored ? static_cast<int>(stored->sweep.value().visits.size()) : 0;
    fewest_visits += pace.allows_revisits()
                         ? std::min(owed, std::max(stats::fewest_rounds_to_converge - made, 1))
                         : owed;
    const Point& point = planned.point;
    const Record wanted{{.runtime = {point.runtime, planned.runtime_version}, .requested = point}};
    Row others{point.signature().value_or(""), sizes_of(wanted), point.sizes().value_or(""),
               options_of(wanted)};
    for (const Axis* axis : further_axes()) others.push_back(axis->value_in(point).value_or(""));
    std::erase(others, "");
    rows.push_back({point.model, runtime_of(wanted), point.device, planned.precision,
                    std::to_string(planned.batch),
                    point.threads ? std::to_string(*point.threads) : "all", join(others, " "),
                    state_of(stored, owed), std::to_string(owed)});
    if (!output.json) continue;
    points.push_back({{"requested", json_of(point)},
                      {"runtime_version", planned.runtime_version},
                      {"state", state_of(stored, owed)},
                      {"visits_to_make", owed}});
  }
  if (output.json) {
    print_json_results({}, output,
                       {{"points", std::move(points)}, {"excluded", planned_sweep.excluded}});
    return Exit::done;
  }
  fmt::print(
      "{}\n{} points, and {} excluded. {} visits to make, which take at least {}; slow models, "
      "gates, output checks, --energy and --pace add to that.\n",
      format_captioned("", rows, "llllrrllr", output.markup()), planned_sweep.points.size(),
      planned_sweep.excluded, visits, format_time_span(pace.visit_length() * fewest_visits));
  return Exit::done;
}

void run_with_progress(Sweep& sweep) {
  const ProgressLine line;
  const Duration start = system_clock().now();
  sweep.run([&](const SweepProgress& now) {
    const std::int64_t all = now.visits_made + now.visits_left;
    const Duration spent = system_clock().now() - start;
    line.show(static_cast<double>(now.visits_made) / static_cast<double>(all),
              fmt::format(
                  "visit {} of {}{}", now.visits_made, all,
                  now.visits_made < 3
                      ? ""
                      : fmt::format(", about {} left",
                                    format_time_span(spent / now.visits_made * now.visits_left))));
  });
}

}  // namespace

Exit sweep_command(const Arguments& arguments) {
  SweepOptions options;
  if (!options.parse(arguments)) return Exit::done;
  const MeasureOptions& measure = options.measure;
  const RecordOptions& output = measure.records;
  Preparer preparer({measure.method.compile_timeout});
  PlannedSweep planned_sweep;
  ask_or_print_error(output.json, [&] { planned_sweep = planned_sweep_of(options, preparer); });
  const Schedule pace(options.pace, planned_sweep.points.size());
  if (options.dry_run) return print_dry_run(options, planned_sweep, pace);

  Store store = Store::open_for_writing(output.store_path());
  planned_sweep.find_in(&store, measure.tags);
  Sweep sweep(planned_sweep, pace,
              {measure.method, measure.sysfs, measure.tags,
               options.order_seed.value_or(std::random_device()())},
              preparer, store);
  std::optional<std::string> stopped_by;
  try {
    run_with_progress(sweep);
  } catch (const Failure& failure) {
    stopped_by = fmt::format(
        "{}. The visits before that are stored, and the same command goes on from there",
        failure.what());
  }

  const bool with_samples =
      output.json ? output.samples : planned_sweep.points.size() <= most_rows_in_grid;
  const std::vector<Record> records =
      sweep.records(with_samples ? Store::Samples::include : Store::Samples::omit);
  if (output.json) {
    print_json_results(records, output);
  } else {
    fmt::print("{}", format_results(records, output.markup()));
  }
  const auto is_reused = [](const Record& record) { return record.reused == true; };
  if (const auto reused = std::ranges::count_if(records, is_reused); reused > 0) {
    std::fflush(stdout);
    const auto failed_before = [&](const Record& record) {
      return is_reused(record) && has_error(record);
    };
    fmt::print(stderr, "note: {} of {} points were in the store already{}\n", reused,
               planned_sweep.points.size(),
               std::ranges::any_of(records, failed_before)
                   ? "; --retry-failed visits the failed ones again"
                   : "");
  }
  return conclude(records, output, stopped_by);
}

}  // namespace infermeter::cli
