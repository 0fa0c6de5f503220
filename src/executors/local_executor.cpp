#include "executors/local_executor.hpp"

#include "base/system/cores.hpp"
#include "measure/local_testbed.hpp"
#include "passes/summary.hpp"
#include "sensors/platform_probe.hpp"

namespace infermeter {

Platform LocalExecutor::platform(const std::string& sysfs,
                                 const std::optional<std::string>& affinity) {
  return probe_platform(sysfs, affinity);
}

std::vector<SensorStatus> LocalExecutor::sensors(const std::string& sysfs,
                                                 const std::optional<std::string>& meter) {
  const std::scoped_lock turn(machine_);
  return survey_sensors(sysfs, meter);
}

std::vector<RuntimeStatus> LocalExecutor::runtimes() {
  const std::scoped_lock turn(machine_);
  return survey_runtimes(launch_worker_process);
}

Installation LocalExecutor::installation(const Point& point, const Method& method) {
  const std::scoped_lock turn(machine_);
  return find_installation(launch_worker_process, point, method);
}

std::future<void> LocalExecutor::submit_visits(Job job, VisitListener on_visit) {
  // Workers end with the thread that starts them, so the caller's starts those that are to stay.
  const auto thread = job.visits.value().keeps_workers ? std::launch::deferred : std::launch::async;
  return std::async(thread, [this, job = std::move(job), on_visit = std::move(on_visit)] {
    const std::scoped_lock turn(machine_);
    const StayOnCore cores_restored(std::nullopt);
    make_visits_with(kept_, job, LocalTestbed(job).testbed(), on_visit);
  });
}

std::future<std::vector<Record>> LocalExecutor::submit(Job job, ProgressListener on_progress) {
  return std::async(
      std::launch::async, [this, job = std::move(job), on_progress = std::move(on_progress)] {
        const std::scoped_lock turn(machine_);
        try {
          return measure(job, LocalTestbed(job).testbed(), on_progress);
        } catch (const Failure& failure) {
          return failed_records(job, platform(job.sysfs, job.method.affinity), failure);
        }
      });
}

}  // namespace infermeter
