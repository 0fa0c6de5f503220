#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace infermeter {

// Returns the sorted cores of a process's main thread, or with 0 those of the calling thread.
std::vector<int> usable_cores(pid_t thread = 0);

// Cores are written like "0-3,6". Parsing throws BadInput.
std::vector<int> parse_cores(const std::string& text);
std::string format_cores(const std::vector<int>& cores);

// Confines a process's main thread, or with 0 the calling one. Forbidden cores are ignored.
void confine_to_cores(pid_t thread, const std::vector<int>& cores);

// Keeps the calling thread on a core, if one is given, while it lives. Children would inherit that.
class StayOnCore {
 public:
  explicit StayOnCore(std::optional<int> core);
  StayOnCore(const StayOnCore&) = delete;
  StayOnCore& operator=(const StayOnCore&) = delete;
  ~StayOnCore();

 private:
  std::vector<int> before_;
};

// Calls `work` with each number below `count`, on a few threads if `at_once`. If several calls
// throw, the exception of the lowest number is passed on.
void for_each_index(std::size_t count, bool at_once, const std::function<void(std::size_t)>& work);

}  // namespace infermeter
