#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/system/cores.hpp"
#include "sensors/platform_probe.hpp"

namespace infermeter {
namespace {

// Every core that is not little is big, so that a prime core does not leave out its companions.
std::vector<int> cores_of_size(bool big, const sysfs::Path& root) {
  std::map<int, std::int64_t> sizes;
  for (const char* file : {"cpu_capacity", "cpufreq/cpuinfo_max_freq"}) {
    for (const int core : usable_cores()) {
      if (const auto size = sysfs::number_in(sysfs::cpu_folder(root, core) / file))
        sizes[core] = *size;
    }
    if (!sizes.empty()) break;
  }
  std::int64_t smallest = std::numeric_limits<std::int64_t>::max();
  for (const auto& [core, size] : sizes) smallest = std::min(smallest, size);
  std::vector<int> little;
  std::vector<int> others;
  // Favoured cores of one kind differ by a few percent.
  for (const auto& [core, size] : sizes)
    (size < smallest + smallest / 10 ? little : others).push_back(core);
  if (others.empty()) {
    throw BadInput("--affinity: {} shows no big and little cores; give numbers among {}",
                   root.string(), format_cores(usable_cores()));
  }
  return big ? others : little;
}

}  // namespace

std::vector<int> cores_named(const std::string& affinity, const sysfs::Path& root) {
  if (affinity == "big" || affinity == "little") return cores_of_size(affinity == "big", root);
  std::vector<int> cores = parse_cores(affinity);
  if (!std::ranges::includes(usable_cores(), cores)) {
    throw BadInput("--affinity: {} is not within the usable cores, {}", affinity,
                   format_cores(usable_cores()));
  }
  return cores;
}

}  // namespace infermeter
