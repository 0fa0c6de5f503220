#include "cli/campaign.hpp"

#include "analysis/settings.hpp"
#include "base/error.hpp"
#include "base/machine/target.hpp"
#include "base/text.hpp"
#include "cli/output.hpp"
#include "cli/progress_line.hpp"
#include "engine/host_steps.hpp"
#include "passes/summary.hpp"
#include "plan/baselines.hpp"
#include "prepare/twins.hpp"
#include "report/layer_tables.hpp"
#include "report/terminal.hpp"
#include "store/waiting_records.hpp"

namespace infermeter::cli {

Campaign::Campaign(const MeasureOptions& options)
    : options_(options),
      preparer_({options.method.compile_timeout}),
      grid_(grid_of(options, preparer_)) {}

Campaign::Target& Campaign::target_of(const Point& point) {
  Target& target = targets_[point.target];
  if (target.executor) return target;
  target.executor = open_executor(point.target, options_.access);
  try {
    target.platform = target.executor->platform(options_.sysfs, options_.method.affinity);
  } catch (const BadInput&) {
    throw;
  } catch (const Failure& failure) {
    target.error = failure.what();
  }
  return target;
}

std::size_t Campaign::set_against_first_model() {
  baselines_ = baselines_of(grid_);
  return points_of_first_model(grid_) % points().size();
}

void Campaign::require_twins(std::size_t first) {
  const auto checked = [&](const Point& point) {
    return preparer_.check(point, target_of(point).platform);
  };
  for (std::size_t i = first; i < points().size(); ++i) {
    const Point& baseline = points()[baselines_.at(i)];
    if (const auto reason = why_no_twin(checked(points()[i]), checked(baseline))) {
      throw BadInput("the outputs of {} and {} cannot be compared: {}", baseline.model,
                     points()[i].model, *reason);
    }
  }
  all_are_twins_ = true;
}

void Campaign::measure(const std::vector<std::vector<Point>>& groups) {
  check_for_passes(points(), {options_.method, preparer_, options_.layer_folder});
  for (const Point& point : points()) preparer_.check(point, target_of(point).platform);
  require_usable_store(options_.records.store_path());
  try {
    for (std::size_t i = 0; i < groups.size(); ++i) {
      const std::string name = groups[i].size() > 1
                                   ? fmt::format("comparing {} points", groups[i].size())
                                   : groups[i].front().model;
      const std::string count =
          groups.size() > 1 ? fmt::format("{}/{} ", i + 1, groups.size()) : "";
      std::vector<Record> records = measure_group(groups[i], count + name);
      for (Record& record : records) record.tags = options_.tags;
      records_.insert(records_.end(), records.begin(), records.end());
      save_records(options_.records.store_path(), records);
    }
  } catch (const Failure& failure) {
    // As with a full disk. What was measured is still printed.
    stopped_by_ = failure.what();
  }
}

std::vector<Record> Campaign::measure_group(const std::vector<Point>& group,
                                            const std::string& label) {
  const ProgressLine line;
  const auto show = [&](const Progress& now) {
    const std::string step = now.pass.empty() ? fmt::format("launch {}", now.rounds + 1) : now.pass;
    line.show(now.budget_used, fmt::format("{:<10} {}", step, label));
  };
  show({});
  Target& target = target_of(group.front());
  try {
    Job job{.method = options_.method, .sysfs = options_.sysfs};
    for (const Point& point : group) {
      if (const auto& error = target_of(point).error) throw Failure("{}", *error);
      job.subjects.push_back(preparer_.prepare(point, target_of(point).platform));
    }
    for (std::size_t i = 0; i < baselines_.size(); ++i) job.subjects.at(i).baseline = baselines_[i];
    pair_twins(job.subjects, all_are_twins_);
    std::vector<Record> records = run_job(std::move(job), target, show);
    for (const Point& point : group) preparer_.require_unchanged(point);
    return records;
  } catch (const std::exception& error) {
    std::vector<Record> records;
    for (const Point& point : group) {
      const Subject subject{.point = point,
                            .model = preparer_.source(point).identity,
                            .batch = point.batch.value_or(1)};
      records.push_back(summarise(
          failed_visit(subject, options_.method, target_of(point).platform, error.what())));
    }
    return records;
  }
}

std::vector<Record> Campaign::run_job(Job job, Target& target,
                                      const ProgressListener& on_progress) {
  const Finisher finish =
      prepare_for_passes(job.subjects, target.platform,
                         {options_.method, preparer_, options_.layer_folder, side_labels});
  std::vector<Evidence> found(job.subjects.size());
  try {
    run_to_end(
        *target.executor, job,
        {[&](std::size_t subject, Evidence evidence) { found.at(subject) = std::move(evidence); },
         on_progress});
  } catch (const Failure& failure) {
    for (std::size_t i = 0; i < found.size(); ++i)
      found[i] = failed_visit(job.subjects[i], job.method, target.platform, failure.what());
  }
  finish(found);
  std::vector<Record> records(found.size());
  std::ranges::transform(found, records.begin(), summarise);
  return records;
}

Exit Campaign::report() const { return report(format_results); }

Exit Campaign::report(
    const std::function<std::string(const std::vector<Record>&, Markup)>& format) const {
  if (options_.records.json) {
    print_json_results(records_, options_.records);
  } else {
    fmt::print("{}", format(records_, options_.records.markup()));
  }
  return conclude(records_, options_.records, stopped_by_);
}

}  // namespace infermeter::cli
