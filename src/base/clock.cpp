#include "base/clock.hpp"

#include <ctime>
#include <fstream>

namespace infermeter {
namespace {

Duration read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

class SystemClock final : public Clock {
 public:
  Duration now() override { return read_clock(CLOCK_MONOTONIC); }
  Duration cpu_time() override { return read_clock(CLOCK_PROCESS_CPUTIME_ID); }
  // Stays at zero on a kernel without scheduler statistics, where contention goes undiagnosed.
  Duration time_preempted() override {
    Duration::rep running = 0;
    Duration::rep waiting = 0;
    std::ifstream("/proc/thread-self/schedstat") >> running >> waiting;
    return Duration(waiting);
  }
};

}  // namespace

Clock& system_clock() {
  static SystemClock clock;
  return clock;
}

}  // namespace infermeter
