#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/random.hpp"
#include "engine/planned_sweep.hpp"
#include "plan/schedule.hpp"
#include "store/store.hpp"

namespace infermeter {

struct SweepSettings {
  Method method;
  std::string sysfs;
  std::vector<std::string> tags;
  std::uint64_t order_seed = 0;
  bool keeps_workers = false;  // For the next sweep that has the same executors.
};

struct SweepProgress {
  std::int64_t visits_made = 0;
  std::int64_t visits_left = 0;
};

// Makes the visits that an planned_sweep's points lack, in shuffled passes, and commits each as it
// ends.
class Sweep {
 public:
  Sweep(const PlannedSweep& planned_sweep, const Schedule& pace, SweepSettings settings,
        Preparer& preparer, Store& store);

  // `on_progress` may be called from another thread. Throws Failure if a visit cannot be saved.
  void run(const std::function<void(const SweepProgress&)>& on_progress);

  // Those of the points that are stored, in the planned_sweep's order.
  std::vector<Record> records(Store::Samples samples) const;

 private:
  struct Standing {
    int owed = 0;
    bool checked = false;
    bool lacks_layers = true;
    bool visited = false;  // By this sweep.
  };

  void review(std::size_t stop, const Record* stored);
  void adopt(std::size_t stop);
  void refresh(std::size_t stop);
  std::vector<std::size_t> take_next_tour(std::vector<std::size_t>& pass);
  Subject prepare(std::size_t stop) const;
  Job job_for(std::size_t group);
  void visit_all(const std::vector<std::size_t>& stops);
  Record with_stored(std::size_t stop, std::optional<Record> earlier, Record visit) const;
  void commit(std::size_t stop, Record visit);
  void note_visits(std::size_t stop, const Record& saved, std::size_t visits);
  bool deserves_revisit(const Record& record);

  // For fleets, in sweep_spread.cpp.
  struct Posted;
  void spread(std::vector<std::size_t> stops);
  std::string ticket_for(const Posted& job) const;
  Job all_visits_to(std::size_t stop);
  void commit_arrival(const Posted& job, JobQueue::Arrival arrival);

  const PlannedSweep& planned_;
  const Schedule& pace_;
  SweepSettings settings_;
  Preparer& preparer_;
  Store& store_;
  Random order_;
  std::vector<Standing> standings_;
  std::map<std::size_t, Subject> references_;  // By group.
  std::vector<double> disturbances_;           // Sorted.
  SweepProgress progress_;
  std::function<void(const SweepProgress&)> on_progress_;
};

}  // namespace infermeter
