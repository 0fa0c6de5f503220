#pragma once

#include <chrono>

namespace infermeter {

using Duration = std::chrono::nanoseconds;

class Clock {
 public:
  virtual ~Clock() = default;
  // The time is monotonic, and all processes of a machine share its origin.
  virtual Duration now() = 0;
  virtual void sleep_until(Duration moment) = 0;
  // Returns the CPU time that all threads of this process have spent.
  virtual Duration cpu_time() = 0;
  // Returns how long the calling thread has been ready to run, but waiting for a core.
  virtual Duration time_preempted() = 0;
};

Clock& system_clock();

inline double to_ms(Duration duration) { return static_cast<double>(duration.count()) / 1e6; }
inline double to_seconds(Duration duration) { return to_ms(duration) / 1e3; }
inline Duration from_seconds(double seconds) {
  return std::chrono::round<Duration>(std::chrono::duration<double>(seconds));
}

}  // namespace infermeter
