#include "base/clock.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <ctime>

#include "base/system/files.hpp"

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
    // The file stays open, since opening it between calls would disturb the caches.
    thread_local const FileDescriptor file(
        open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC));
    std::array<char, 80> text{};
    if (pread(file.get(), text.data(), text.size() - 1, 0) <= 0) return {};
    char* second_field = nullptr;
    std::strtoll(text.data(), &second_field, 10);
    return Duration(std::strtoll(second_field, nullptr, 10));
  }
};

}  // namespace

Clock& system_clock() {
  static SystemClock clock;
  return clock;
}

}  // namespace infermeter
