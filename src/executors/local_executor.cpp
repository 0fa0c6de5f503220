#include "executors/local_executor.hpp"

#include "sensors/platform_probe.hpp"

namespace infermeter {

Platform LocalExecutor::platform(const std::string& sysfs) { return probe_platform(sysfs); }

std::vector<RuntimeStatus> LocalExecutor::runtimes() {
  const std::scoped_lock turn(machine_);
  return survey_runtimes(launch_worker_process);
}

Installation LocalExecutor::installation(const Point& point, const Method& method) {
  const std::scoped_lock turn(machine_);
  return find_installation(launch_worker_process, point, method);
}

std::future<void> LocalExecutor::submit_tour(Job job, VisitListener on_visit) {
  return std::async(
      std::launch::async, [this, job = std::move(job), on_visit = std::move(on_visit)] {
        const std::scoped_lock turn(machine_);
        take_tour(job, {launch_worker_process, system_clock(), platform(job.sysfs)}, on_visit);
      });
}

std::future<std::vector<Record>> LocalExecutor::submit(Job job, ProgressListener on_progress) {
  return std::async(std::launch::async, [this, job = std::move(job),
                                         on_progress = std::move(on_progress)] {
    const std::scoped_lock turn(machine_);
    return measure(job, {launch_worker_process, system_clock(), platform(job.sysfs)}, on_progress);
  });
}

}  // namespace infermeter
