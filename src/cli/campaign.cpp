#include "cli/campaign.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/progress_line.hpp"
#include "measure/summary.hpp"
#include "prepare/twins.hpp"
#include "report/json_report.hpp"
#include "report/terminal.hpp"
#include "sweep/grid.hpp"

namespace infermeter::cli {

Campaign::Campaign(const MeasureOptions& options)
    : options_(options), preparer_({options.method.compile_timeout}) {
  if (options.models.empty())
    throw BadInput("no MODEL was given: name a file, or a network such as resnet-18");
  Grid grid = expand_grid(expand_models(options.models), options.axes, preparer_);
  for (const std::string& note : grid.notes)
    fmt::print(stderr, "note: skipped, as {}\n", one_line(note));
  points_ = std::move(grid.points);
}

Campaign::Target& Campaign::target_of(const Point& point) {
  Target& target = targets_[point.target];
  if (!target.executor) {
    target.executor = open_executor(point.target);
    target.platform = target.executor->platform(options_.sysfs);
  }
  return target;
}

void Campaign::require_twins() {
  const Subject first = preparer_.check(points_.front(), target_of(points_.front()).platform);
  for (const Point& point : points_) {
    if (const auto reason = why_no_twin(preparer_.check(point, target_of(point).platform), first)) {
      throw BadInput("the outputs of {} and {} cannot be compared: {}", first.point.model,
                     point.model, *reason);
    }
  }
  all_are_twins_ = true;
}

void Campaign::measure(const std::vector<std::vector<Point>>& groups) {
  for (const Point& point : points_) preparer_.check(point, target_of(point).platform);
  Store store = Store::open_for_writing(options_.records.store_path());
  try {
    for (std::size_t i = 0; i < groups.size(); ++i) {
      const std::string name = groups[i].size() > 1
                                   ? fmt::format("comparing {} points", groups[i].size())
                                   : groups[i].front().model;
      const std::string count =
          groups.size() > 1 ? fmt::format("{}/{} ", i + 1, groups.size()) : "";
      const std::vector<Record> records = measure_group(groups[i], count + name);
      records_.insert(records_.end(), records.begin(), records.end());
      store.add(records);
    }
  } catch (const Failure& failure) {
    // As with a full disk. What was measured is still printed.
    stopped_by_ = failure.what();
  }
}

std::vector<Record> Campaign::measure_group(const std::vector<Point>& group,
                                            const std::string& label) {
  const ProgressLine line(label);
  Target& target = target_of(group.front());
  try {
    Job job{.method = options_.method, .sysfs = options_.sysfs};
    for (const Point& point : group)
      job.subjects.push_back(preparer_.prepare(point, target.platform));
    pair_twins(job.subjects, all_are_twins_);
    auto pending =
        target.executor->submit(std::move(job), [&](const Progress& now) { line.show(now); });
    std::vector<Record> records = pending.get();
    for (const Point& point : group) preparer_.require_unchanged(point.model);
    return records;
  } catch (const std::exception& error) {
    std::vector<Record> records;
    for (const Point& point : group) {
      const Subject subject{.point = point,
                            .model = preparer_.source(point.model).identity,
                            .batch = point.batch.value_or(1)};
      records.push_back(
          failed_record(subject, options_.method, target.platform, one_line(error.what())));
    }
    return records;
  }
}

Exit Campaign::report() const {
  fmt::print("{}", options_.records.json ? json_results(records_, options_.records.samples)
                                         : format_results(records_));
  if (std::fflush(stdout) != 0) throw Failure("cannot write the output: {}", system_error_text());
  fmt::print(stderr, "{}", format_problems(records_));
  if (stopped_by_) fmt::print(stderr, "error: {}\n", one_line(*stopped_by_));
  const auto is_ok = [](const Record& record) { return record.status == Status::ok; };
  return !stopped_by_ && std::ranges::all_of(records_, is_ok) ? Exit::done : Exit::failed;
}

}  // namespace infermeter::cli
