#pragma once

#include <future>
#include <memory>
#include <string>
#include <vector>

#include "base/platform.hpp"
#include "measure/measurement.hpp"
#include "measure/sensor_survey.hpp"
#include "measure/survey.hpp"
#include "measure/tour.hpp"
#include "record/job.hpp"
#include "record/record.hpp"

namespace infermeter {

// A place where jobs run.
class Executor {
 public:
  virtual ~Executor() = default;

  // As a job with this value of --affinity would find it. Throws BadInput.
  virtual Platform platform(const std::string& sysfs,
                            const std::optional<std::string>& affinity = {}) = 0;
  virtual std::vector<SensorStatus> sensors(const std::string& sysfs,
                                            const std::optional<std::string>& meter) = 0;
  virtual std::vector<RuntimeStatus> runtimes() = 0;
  virtual Installation installation(const Point& point, const Method& method) = 0;

  // Returns at once. A device runs one job at a time, and jobs may finish in any order.
  // `on_progress` is called from another thread. The executor must outlive the future.
  virtual std::future<std::vector<Record>> submit(Job job, ProgressListener on_progress) = 0;
  // The same for a job that has a `tour`, whose records come one by one.
  virtual std::future<void> submit_tour(Job job, VisitListener on_visit) = 0;
};

// `target` is a value of --on. Throws BadInput.
std::unique_ptr<Executor> open_executor(const std::string& target);

}  // namespace infermeter
