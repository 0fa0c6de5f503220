#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/random.hpp"
#include "engine/planned_sweep.hpp"
#include "plan/revisits.hpp"
#include "plan/schedule.hpp"
#include "store/store.hpp"

namespace infermeter {

struct SweepProgress {
  std::int64_t visits_made = 0;
  std::int64_t visits_left = 0;
};

// Makes the visits that a planned sweep's points lack, in shuffled order, and stores each as it
// ends. A point is known by its position in the planned sweep.
class Sweep {
 public:
  Sweep(const PlannedSweep& planned, const Schedule& schedule, const Request& request,
        Preparer& preparer, Store& store);

  // `on_progress` may be called from another thread. Throws Failure if a visit cannot be saved.
  void run(const std::function<void(const SweepProgress&)>& on_progress);

  // The records of the points that are stored, in the planned order.
  std::vector<Record> records(Store::Samples samples) const;

 private:
  struct Standing {
    int owed = 0;
    std::vector<std::string> done_passes;
    bool visited = false;      // This sweep has visited the point.
    bool is_settled = false;   // Its visits agree to within the tolerance.
    bool is_in_doubt = false;  // It is owed one visit more than was planned.
    std::string stage;         // This changes whenever a visit to the point is stored.
  };

  Executor& executor_of(std::size_t point) const;
  void review(std::size_t point, const std::optional<Record>& stored);
  void adopt(std::size_t point);
  std::vector<std::size_t> owed_among(std::vector<std::size_t> points);
  void visit_all_owed(const std::vector<std::size_t>& points);
  // Returns whether it chose any.
  bool choose_revisits(std::vector<std::size_t> points, std::size_t passes_made);
  void visit_each(std::vector<std::size_t> points);
  std::vector<std::size_t> take_next_job(std::vector<std::size_t>& points);
  Subject prepare(std::size_t point) const;
  std::optional<Subject> reference_for(std::size_t point);
  Job job_for(const std::vector<std::size_t>& points);
  void visit_now(const std::vector<std::size_t>& points);
  void enqueue(std::size_t point);
  void store_visits(std::size_t point, Evidence visits,
                    const std::optional<std::string>& only_at_stage = {});
  void place(Record& record, std::size_t point, const SweepState& before) const;

  const PlannedSweep& planned_;
  const Schedule& schedule_;
  const Request& request_;
  Method method_;
  Preparer& preparer_;
  Store& store_;
  Random order_;
  std::vector<Standing> standings_;
  std::vector<std::optional<Place>> places_;
  std::map<std::string, std::int64_t> queued_bytes_;  // The key is the ticket of a queued job.
  std::optional<Subject> reference_;
  std::string reference_name_;
  SweepProgress progress_;
  std::function<void(const SweepProgress&)> on_progress_;
};

}  // namespace infermeter
