#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "executors/executor.hpp"
#include "prepare/preparer.hpp"
#include "store/store.hpp"

namespace infermeter::cli {

// What the commands that measure have in common: from options to stored and printed records.
class Campaign {
 public:
  // Expands the grid.
  explicit Campaign(const MeasureOptions& options);

  const std::vector<Point>& points() const { return grid_.points; }

  // Chooses each point's baseline, for when all are measured as one group. Returns how many points
  // are the first model's, or 0 if it is the only one.
  std::size_t set_against_first_model();
  // Throws BadInput unless the outputs of each point from `first` on can be compared with its
  // baseline's, as they then are.
  void require_twins(std::size_t first);
  // Measures each group of points as one job, and stores its records as it ends. Bad input in any
  // group is found before the first is measured.
  void measure(const std::vector<std::vector<Point>>& groups);

  const std::vector<Record>& records() const { return records_; }
  // Prints the results and their problems, and applies the gates.
  Exit report() const;
  Exit report(const std::function<std::string(const std::vector<Record>&, Markup)>& format) const;

 private:
  struct Target {
    std::unique_ptr<Executor> executor;
    Platform platform;
    std::optional<std::string> error;  // It cannot be reached.
  };

  Target& target_of(const Point& point);
  std::vector<Record> measure_group(const std::vector<Point>& group, const std::string& label);
  // Runs the job, with the layers that its method asks for.
  std::vector<Record> run_job(Job job, Target& target, const ProgressListener& on_progress);

  const MeasureOptions& options_;
  Preparer preparer_;
  Grid grid_;
  std::vector<std::size_t> baselines_;
  std::map<std::string, Target> targets_;
  std::vector<Record> records_;
  std::optional<std::string> stopped_by_;
  bool all_are_twins_ = false;
};

}  // namespace infermeter::cli
