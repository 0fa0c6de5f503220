#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/machine/platform.hpp"
#include "measure/power/sensor_survey.hpp"
#include "measure/survey.hpp"
#include "passes/run_job.hpp"

namespace infermeter {

// How a job ended. Only a queue gives any of these reasons; other executors throw.
struct Ending {
  std::optional<std::string> error;  // The job ended early, by its own fault.
  bool has_vanished = false;         // The job never ran, and may be submitted again.
  bool was_withdrawn = false;        // It vanished by someone's choice, and not by a fault.
};

// Takes the results of one job.
struct Collector : JobListener {
  std::function<void(const Ending&)> on_end = [](const Ending& /*unheard*/) {};
};

// A place where jobs run. Every method throws Failure.
class Executor {
 public:
  virtual ~Executor() = default;

  // The machine, as a job with this value of --affinity would find it. Throws BadInput.
  virtual Platform platform(const std::string& sysfs,
                            const std::optional<std::string>& affinity = {}) = 0;
  virtual std::vector<SensorStatus> sensors(const std::string& sysfs,
                                            const std::optional<std::string>& meter) = 0;
  virtual std::vector<RuntimeStatus> runtimes() = 0;
  virtual Installation installation(const Point& point, const Method& method) = 0;

  // Whether jobs wait for any of several devices, and their results wait for the sender.
  virtual bool has_queue() const { return false; }

  // Submits the job that `make` gives, and returns the number of bytes that now wait in a queue.
  // Without a queue, the job has ended when this returns. A queue knows a job by its ticket, and
  // does not call `make` for one that it has, so a sender that comes back finds its jobs again.
  virtual std::int64_t submit(const std::string& ticket, const std::function<Job()>& make,
                              const Collector& collector) = 0;

  // Gives the queued jobs that have ended to their collectors. It does not wait.
  virtual void collect() {}
};

// Submits a job under a new ticket, and waits for its end.
void run_to_end(Executor& executor, const Job& job, const JobListener& listener);

// How other machines are reached.
struct Access {
  std::optional<std::string> ssh_config;
  std::optional<std::int64_t> cache_bytes;  // This limits the models that a board or agent keeps.
  Duration timeout = Method{}.timeout;      // A machine that says nothing is lost after this.
  bool known_hosts_only = false;  // SSH refuses a new host, whatever its configuration says.
};

// `target` is a value of --on, which is not contacted until it is needed. Throws BadInput.
std::unique_ptr<Executor> open_executor(const std::string& target, const Access& access = {});

// Throws BadInput if the target cannot measure in this way.
void require_possible(const std::string& target, const Method& method);

}  // namespace infermeter
