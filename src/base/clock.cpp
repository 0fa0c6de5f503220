#include "base/clock.hpp"

#include <cerrno>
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
  void sleep_until(Duration moment) override {
    const auto seconds = std::chrono::floor<std::chrono::seconds>(moment);
    const timespec time{seconds.count(), (moment - seconds).count()};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, nullptr) == EINTR) {
    }
  }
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
