#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/system/cores.hpp"
#include "executors/executor.hpp"
#include "measure/local_testbed.hpp"
#include "sensors/platform_probe.hpp"

namespace infermeter {

class LocalExecutor : public Executor {
 public:
  Platform platform(const std::string& sysfs, const std::optional<std::string>& affinity) override {
    return probe_platform(sysfs, affinity);
  }

  std::vector<SensorStatus> sensors(const std::string& sysfs,
                                    const std::optional<std::string>& meter) override {
    return survey_sensors(sysfs, meter);
  }

  std::vector<RuntimeStatus> runtimes() override { return survey_runtimes(launch_worker_process); }

  Installation installation(const Point& point, const Method& method) override {
    return find_installation(launch_worker_process, point, method);
  }

  std::int64_t submit(const std::string& /*ticket*/, const std::function<Job()>& make,
                      const Collector& collector) override {
    const Job job = make();
    const StayOnCore cores_restored(std::nullopt);
    run_job(job, LocalTestbed(job).testbed(), pool_, collector);
    collector.on_end({});
    return 0;
  }

 private:
  WorkerPool pool_;
};

}  // namespace infermeter
