#pragma once

#include <map>
#include <optional>
#include <string>

#include "measure/testbed.hpp"
#include "measure/timed_model.hpp"

namespace infermeter {

// The stopped workers of a sweep's job: the reference network's, and those between two models. They
// end with the thread that started them.
class WorkerPool {
 public:
  // Ends those that another kind of job has left, and has the reference network warm.
  void prepare_for(const Job& job, const Testbed& testbed);

  void clear();

  TimedModel* reference() { return reference_ ? &*reference_ : nullptr; }
  std::optional<int> core() const { return core_; }  // The reference network runs on this.

  // The result has no process if no kept worker suits the point.
  OpenWorker take(const Point& point);
  void keep(const Point& point, OpenWorker worker);

 private:
  std::string kind_of_job_;
  Subject network_;
  std::optional<TimedModel> reference_;
  std::optional<int> core_;
  std::map<std::string, OpenWorker> idle_;
};

}  // namespace infermeter
