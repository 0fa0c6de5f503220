#include "sensors/platform_probe.hpp"

#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/text.hpp"

namespace infermeter {
namespace {

namespace fs = std::filesystem;

// The distinct values of the lines "key<separator>value".
std::vector<std::string> values_of(const std::string& text, std::string_view key, char separator) {
  std::set<std::string> values;
  for (const std::string& line : split(text, '\n')) {
    const std::size_t at = line.find(separator);
    if (at != std::string::npos && trimmed(line.substr(0, at)) == key) {
      values.insert(trimmed(line.substr(at + 1)));
    }
  }
  return {values.begin(), values.end()};
}

std::string cpu_name() {
  const std::string cpuinfo = read_text("/proc/cpuinfo");
  const auto field = [&](std::string_view key) { return join(values_of(cpuinfo, key, ':'), "+"); };
  if (!field("CPU part").empty()) {
    return fmt::format("Arm implementer {} part {}", field("CPU implementer"), field("CPU part"));
  }
  // Virtual machines often give many generations one name.
  return fmt::format("{} (family {}, model {})", field("model name"), field("cpu family"),
                     field("model"));
}

std::string os_name() {
  std::string name = join(values_of(read_text("/etc/os-release"), "PRETTY_NAME", '='));
  std::erase(name, '"');
  return name;
}

std::vector<int> usable_cores() {
  cpu_set_t set{};
  sched_getaffinity(0, sizeof set, &set);
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &set)) cores.push_back(core);
  }
  return cores;
}

std::optional<std::string> governor(const fs::path& sysfs, const std::vector<int>& cores) {
  std::set<std::string> names;
  for (const int core : cores) {
    names.insert(trimmed(
        read_text(sysfs / fmt::format("devices/system/cpu/cpu{}/cpufreq/scaling_governor", core))));
  }
  names.erase("");
  if (names.empty()) return std::nullopt;
  return join({names.begin(), names.end()}, "+");
}

// A control group's limit also binds the groups below it. Lines are "id:controllers:path".
std::int64_t memory_limit(const fs::path& sysfs) {
  std::int64_t limit = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const std::string& line : split(read_text("/proc/self/cgroup"), '\n')) {
    const std::vector<std::string> fields = split(line, ':');
    if (fields.size() < 3 || (!fields[1].empty() && fields[1] != "memory")) continue;
    fs::path group = sysfs / "fs/cgroup" / fields[1];
    for (const std::string& level : split(fields[2], '/')) {
      group /= level;
      const char* file = fields[1].empty() ? "memory.max" : "memory.limit_in_bytes";
      limit = std::min(limit, parse_integer(trimmed(read_text(group / file))).value_or(limit));
    }
  }
  return limit;
}

}  // namespace

Platform probe_platform(const fs::path& sysfs) {
  utsname system{};
  uname(&system);
  const std::vector<int> affinity = usable_cores();
  return {.host = system.nodename,
          .cpu = cpu_name(),
          .architecture = system.machine,
          .cores = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)),
          .affinity = affinity,
          .governor = governor(sysfs, affinity),
          .os = os_name(),
          .kernel = fmt::format("{} {}", system.sysname, system.release),
          .memory_bytes = memory_limit(sysfs)};
}

}  // namespace infermeter
