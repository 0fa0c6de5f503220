#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "cli/options.hpp"
#include "plan/exclusion.hpp"
#include "plan/schedule.hpp"

namespace infermeter::cli {

// --layers, --repetitions and --fresh-workers.
void declare_visits(CommandLine& line, Method& method, ScheduleRequest& pace);
// After parsing. Throws BadInput.
void settle_schedule(ScheduleRequest& pace, const MeasureOptions& measure);

// What `sweep` is asked for, by flags and by a plan.
class SweepOptions {
 public:
  MeasureOptions measure;
  ScheduleRequest pace;
  std::vector<Exclusion> exclusions;
  std::optional<std::uint64_t> order_seed;
  bool dry_run = false;

  // False if it printed the help instead. Throws BadInput.
  bool parse(const Arguments& arguments);

  // The error, with the line of the plan that it is about, if that can be told.
  std::string located(const std::string& error) const;

 private:
  void declare(CommandLine& line);
  void apply_plan(CommandLine& line);

  std::vector<std::string> exclusion_places_;
  std::map<std::string, std::string> places_;  // By the words that an error would name it with.
};

}  // namespace infermeter::cli
