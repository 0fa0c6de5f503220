#include "sensors/platform_probe.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/cores.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "sensors/affinity.hpp"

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

std::optional<std::string> governor(const fs::path& sysfs, const std::vector<int>& cores) {
  std::set<std::string> names;
  for (const int core : cores) {
    names.insert(sysfs::text_in(sysfs::cpu_folder(sysfs, core) / "cpufreq/scaling_governor"));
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

// nvpmodel keeps "pmode:0002" in its status, and "< POWER_MODEL ID=2 NAME=MODE_15W >" in its
// settings.
std::optional<std::string> jetson_power_mode(const fs::path& sysfs) {
  const std::string status = sysfs::text_in(sysfs / "../var/lib/nvpmodel/status");
  if (!status.starts_with("pmode:")) return std::nullopt;
  const std::optional<std::int64_t> mode = parse_integer(split(status.substr(6), ' ')[0]);
  if (!mode) return std::nullopt;
  const std::string heading = fmt::format("< POWER_MODEL ID={} NAME=", *mode);
  for (const std::string& line : split(read_text(sysfs / "../etc/nvpmodel.conf"), '\n')) {
    if (line.starts_with(heading))
      return fmt::format("{} ({})", split(line.substr(heading.size()), '>')[0], *mode);
  }
  return std::to_string(*mode);
}

Platform probe_platform(const fs::path& sysfs, const std::optional<std::string>& wanted_cores) {
  utsname system{};
  uname(&system);
  const std::vector<int> affinity =
      wanted_cores ? cores_named(*wanted_cores, sysfs) : usable_cores();
  return {.host = system.nodename,
          .cpu = cpu_name(),
          .architecture = system.machine,
          .cores = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)),
          .affinity = affinity,
          .governor = governor(sysfs, affinity),
          .os = os_name(),
          .kernel = fmt::format("{} {}", system.sysname, system.release),
          .memory_bytes = memory_limit(sysfs),
          .power_mode = jetson_power_mode(sysfs)};
}

}  // namespace infermeter
