#pragma once

#include <optional>
#include <vector>

#include "base/machine/kernel_profile.hpp"
#include "measure/pass.hpp"

namespace infermeter::profile_pass {

// What one launch on one model gave, in microseconds at one speed of the machine.
struct ProfileReading {
  KernelProfile profile;
  std::vector<double> kernel_us;
  double clean_us = 0;
  double profiled_us = 0;
  // What the profiler adds for one event: to the event's own time, and to the call's.
  std::optional<double> within_event_us;
  double whole_event_us = 0;
};

ProfileReading read_launch(const Subject& subject, const Setup& setup, const Testbed& testbed,
                           Duration stretch, bool with_graph);

}  // namespace infermeter::profile_pass
