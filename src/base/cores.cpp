#include "base/cores.hpp"

#include <algorithm>
#include <future>
#include <vector>

namespace infermeter {
namespace {

cpu_set_t usable_cores() {
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  return cores;
}

}  // namespace

void confine_to_core(pid_t thread, int core) {
  cpu_set_t cores{};
  CPU_SET(core, &cores);
  sched_setaffinity(thread, sizeof cores, &cores);
}

StayOnCore::StayOnCore(std::optional<int> core) : before_(usable_cores()) {
  if (core) confine_to_core(0, *core);
}

StayOnCore::~StayOnCore() { sched_setaffinity(0, sizeof before_, &before_); }

void for_each_index(std::size_t count, bool at_once, const std::function<void(std::size_t)>& work) {
  const cpu_set_t cores = usable_cores();
  const std::size_t threads = at_once ? std::clamp(CPU_COUNT(&cores), 1, 4) : 1;
  std::vector<std::future<void>> shares;
  for (std::size_t share = 0; share < threads; ++share) {
    shares.push_back(
        std::async(share == 0 ? std::launch::deferred : std::launch::async, [&, share] {
          for (std::size_t i = count * share / threads; i < count * (share + 1) / threads; ++i)
            work(i);
        }));
  }
  for (std::future<void>& share : shares) share.get();
}

}  // namespace infermeter
