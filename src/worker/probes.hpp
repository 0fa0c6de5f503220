#pragma once

#include <functional>

#include "base/clock.hpp"

// Three fixed loops whose times tell how fast the machine is at this moment. They were chosen by
// measurement, and docs/reference/method.md says how. Stores hold their times, so a change to
// any of them needs another `probes_version`.
namespace infermeter {

struct ProbeTimes {
  Duration clock{};    // This follows the clock rate alone.
  Duration compute{};  // This also follows whatever runs on the core's other thread.
  Duration memory{};   // This follows the traffic to main memory.
};

using Probes = std::function<ProbeTimes()>;

// Their buffers are written here, so that they are in the memory baseline.
Probes make_probes(Clock& clock);

}  // namespace infermeter
