#pragma once

#include <sched.h>
#include <sys/types.h>

#include <functional>
#include <optional>

namespace infermeter {

// Of a process's main thread, or with 0 of the calling thread. A core that is not allowed is
// ignored.
void confine_to_core(pid_t thread, int core);

// Keeps the calling thread on a core, if one is given, while it lives. Children would inherit that.
class StayOnCore {
 public:
  explicit StayOnCore(std::optional<int> core);
  StayOnCore(const StayOnCore&) = delete;
  StayOnCore& operator=(const StayOnCore&) = delete;
  ~StayOnCore();

 private:
  cpu_set_t before_{};
};

// Calls `work` with each number below `count`, on a few threads if `at_once`. Of its exceptions,
// that for the lowest number is thrown.
void for_each_index(std::size_t count, bool at_once, const std::function<void(std::size_t)>& work);

}  // namespace infermeter
