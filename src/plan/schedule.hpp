#pragma once

#include <cstdint>
#include <optional>

#include "base/clock.hpp"
#include "record/record.hpp"

namespace infermeter {

// What a user may fix of a sweep's schedule. The rest suits its size.
struct ScheduleRequest {
  std::optional<Duration> budget;
  std::optional<int> repetitions;
  Method method;  // Its samples, gates and timeouts count here.
  bool fresh_workers = false;
  bool retry_failed = false;
  bool one_by_one = false;  // Each point is wanted at once, so a short budget is one visit.
};

// How often and for how long a sweep visits each point.
class Schedule {
 public:
  Schedule(const ScheduleRequest& request, std::size_t points, bool has_queue = false);

  Duration budget() const { return budget_; }
  int visits() const { return visits_; }
  Duration visit_length() const;
  std::int64_t samples_per_visit() const {
    return (request_.method.min_samples + visits_ - 1) / visits_;
  }
  // Each point gets one brief visit, and only those in doubt get more.
  bool is_screening() const { return is_screening_; }
  bool reuses_workers() const { return reuses_workers_; }

  // The visits that a point lacks. `stored` is null for a new one.
  int visits_owed(const Record* stored, bool is_visited = false) const;
  // After a visit, the number that the point is to have. It is stored with the point, so that a
  // sweep of another size finds it complete.
  int planned_visits(const Record& record, int planned_before) const;
  bool allows_revisits() const { return !request_.repetitions; }

 private:
  int visits_within_budget() const;
  bool deserves_retry(const Record& stored) const;
  bool gates_want_more(const Record& stored) const;

  ScheduleRequest request_;
  bool is_screening_;
  Duration budget_;
  int visits_;
  bool reuses_workers_;
};

}  // namespace infermeter
