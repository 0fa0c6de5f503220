#include "measure/local_testbed.hpp"

#include <algorithm>

#include "base/system/cores.hpp"
#include "measure/power/meter_process.hpp"
#include "sensors/platform_probe.hpp"
#include "sensors/state_probe.hpp"

namespace infermeter {

LocalTestbed::LocalTestbed(const Job& job) : testbed_{launch_worker_process, system_clock()} {
  const std::vector<std::string> devices = devices_of(job);
  if (job.method.pin_clocks) {
    clock_keeper_.emplace("clocks")
        .call("pin_clocks", {{"sysfs", job.sysfs}, {"devices", devices}}, "pinning the clocks",
              std::chrono::minutes(1))
        .get_to(testbed_.pinned_mhz);
  }
  testbed_.platform = probe_platform(job.sysfs, job.method.affinity);
  const std::vector<int>& cores = testbed_.platform.affinity;
  std::vector<int> spare_cores;
  std::ranges::set_difference(usable_cores(), cores, std::back_inserter(spare_cores));
  confine_to_cores(0, cores);
  testbed_.start_meter = [spare_cores] { return start_meter_process(spare_cores); };
  testbed_.read_state = [probe = StateProbe(job.sysfs, cores, devices)] { return probe.read(); };
}

}  // namespace infermeter
