#pragma once

#include <future>
#include <memory>
#include <string>
#include <vector>

#include "base/machine/platform.hpp"
#include "measure/power/sensor_survey.hpp"
#include "measure/survey.hpp"
#include "passes/latency/launches.hpp"
#include "passes/latency/visits.hpp"
#include "record/job.hpp"
#include "record/record.hpp"

namespace infermeter {

// Jobs that wait for any of several devices, and whose outcomes wait for their sender. A job is
// known by its ticket, so a sender that comes back finds it again. Every method throws Failure.
class JobQueue {
 public:
  virtual ~JobQueue() = default;

  // `make` is not called if the ticket is there already. Gives the bytes that it sent.
  virtual std::int64_t post(const std::string& ticket, const std::function<Job()>& make) = 0;

  struct Arrival {
    std::string ticket;
    std::vector<std::pair<std::size_t, Record>> records;  // With their subjects' positions.
    std::optional<std::string> error;                     // The job ended early, by its own fault.
    bool was_withdrawn = false;  // It has vanished by someone's choice, and not by a fault.
  };
  // Gives `take` the posted jobs that have ended, and then forgets them. One that has vanished has
  // neither records nor an error. It does not wait.
  virtual void collect(const std::function<void(Arrival)>& take) = 0;
};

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
  virtual std::future<void> submit_visits(Job job, VisitListener on_visit) = 0;

  // Null unless the target is a fleet.
  virtual JobQueue* queue() { return nullptr; }
};

// How other machines are reached.
struct Access {
  std::optional<std::string> ssh_config;
  std::optional<std::int64_t> cache_bytes;  // On a board or an agent.
  Duration timeout = Method{}.timeout;      // With a machine that says nothing.
  bool known_hosts_only = false;  // SSH refuses a new host, whatever its configuration says.
};

// `target` is a value of --on. It is not contacted until it is needed. Both throw BadInput.
std::unique_ptr<Executor> open_executor(const std::string& target);
std::unique_ptr<Executor> reach_executor(const std::string& target, const Access& access);

// Throws BadInput if the target cannot measure in this way.
void require_possible(const std::string& target, const Method& method);

}  // namespace infermeter
