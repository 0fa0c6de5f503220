// Preloaded, it makes the monotonic clock jump by 30 ms every half second.
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <ctime>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved.
extern "C" __attribute__((visibility("default"))) int clock_gettime(clockid_t clock,
                                                                    timespec* time) {
  constexpr std::int64_t second = 1'000'000'000;
  const auto status = static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  if (clock != CLOCK_MONOTONIC) return status;
  std::int64_t now = time->tv_sec * second + time->tv_nsec;
  // It falls back as often, so that a sleep until some moment still ends soon.
  if (now % second > second / 2) now += 30'000'000;
  *time = {now / second, now % second};
  return status;
}
