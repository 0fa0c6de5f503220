#pragma once

#include <map>
#include <string>

#include "measure/loading.hpp"
#include "measure/testbed.hpp"

namespace infermeter {

// The stopped workers of a sweep's job, between two models. They end with the thread that started
// them.
class WorkerPool {
 public:
  // Ends those that another kind of job has left.
  void prepare_for(const Job& job, const Testbed& testbed);
  void clear() { idle_.clear(); }

  // The result has no process if no kept worker suits the point.
  OpenWorker take(const Point& point);
  void keep(const Point& point, OpenWorker worker);

 private:
  std::string kind_of_job_;
  std::map<std::string, std::vector<OpenWorker>> idle_;
};

}  // namespace infermeter
