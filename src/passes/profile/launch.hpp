#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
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
  std::optional<double> tiny_kernel_us;
  std::map<std::string, double> roofs;  // The first launch has each roof's call over the model's.
};

// Makes one launch of each of these subjects, in which they all take turns. A subject whose launch
// fails has that noted for the pass, and gets no reading.
std::vector<std::optional<ProfileReading>> read_launches(std::span<Measurement* const> subjects,
                                                         const Testbed& testbed, Duration stretch,
                                                         bool is_first);

// Loads the model again in the visit's own worker, and profiles a few calls. They are set against
// the visit's fastest call.
ProfileReading read_briefly(Measurement& one);

}  // namespace infermeter::profile_pass
