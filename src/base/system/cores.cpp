#include "base/system/cores.hpp"

#include <sched.h>

#include <algorithm>
#include <future>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"

namespace infermeter {

std::vector<int> usable_cores(pid_t thread) {
  cpu_set_t set{};
  sched_getaffinity(thread, sizeof set, &set);
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &set)) cores.push_back(core);
  }
  return cores;
}

std::vector<int> parse_cores(const std::string& text) {
  std::set<int> cores;
  for (std::string range : split(text, ',')) {
    // Other options write a range with a colon.
    std::ranges::replace(range, ':', '-');
    const std::vector<std::string> ends = split(range, '-');
    const std::int64_t first = parse_integer(ends.front()).value_or(-1);
    const std::int64_t last = parse_integer(ends.back()).value_or(-1);
    if (ends.size() > 2 || first < 0 || last < first || last >= CPU_SETSIZE)
      throw BadInput("'{}' is not big, little, or cores like 4-7 or 0,2", text);
    for (auto core = first; core <= last; ++core) cores.insert(static_cast<int>(core));
  }
  return {cores.begin(), cores.end()};
}

std::string format_cores(const std::vector<int>& cores) {
  std::vector<std::string> ranges;
  for (std::size_t first = 0, last = 0; first < cores.size(); first = ++last) {
    while (last + 1 < cores.size() && cores[last + 1] == cores[last] + 1) ++last;
    ranges.push_back(first == last ? std::to_string(cores[first])
                                   : fmt::format("{}-{}", cores[first], cores[last]));
  }
  return join(ranges, ",");
}

void confine_to_cores(pid_t thread, const std::vector<int>& cores) {
  cpu_set_t set{};
  for (const int core : cores) CPU_SET(core, &set);
  sched_setaffinity(thread, sizeof set, &set);
}

StayOnCore::StayOnCore(std::optional<int> core) : before_(usable_cores()) {
  if (core) confine_to_cores(0, {*core});
}

StayOnCore::~StayOnCore() { confine_to_cores(0, before_); }

void for_each_index(std::size_t count, bool at_once, const std::function<void(std::size_t)>& work) {
  const std::size_t threads = at_once ? std::clamp<std::size_t>(usable_cores().size(), 1, 4) : 1;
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
