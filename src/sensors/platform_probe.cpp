#include "sensors/platform_probe.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/system/cores.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtimes/catalogue.hpp"
#include "sensors/state_probe.hpp"

namespace infermeter {
namespace {

namespace fs = std::filesystem;

// Returns the distinct values of the lines "key<separator>value".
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

// Lists this process's control groups for one controller, in both versions of cgroups. A group's
// limit also binds the groups below it. Lines are "id:controllers:path".
std::vector<fs::path> control_groups(const fs::path& sysfs, const std::string& controller) {
  const fs::path root = sysfs / "fs/cgroup";
  std::vector<fs::path> groups{root, root / controller};
  for (const std::string& line : split(read_text("/proc/self/cgroup"), '\n')) {
    const std::vector<std::string> fields = split(line, ':');
    if (fields.size() < 3 || (!fields[1].empty() && !has(split(fields[1], ','), controller)))
      continue;
    fs::path group = root / fields[1];
    for (const std::string& level : split(fields[2], '/')) groups.push_back(group /= level);
  }
  return groups;
}

std::int64_t memory_limit(const fs::path& sysfs) {
  std::int64_t limit = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const fs::path& group : control_groups(sysfs, "memory")) {
    for (const char* file : {"memory.max", "memory.limit_in_bytes"})
      limit = std::min(limit, sysfs::number_in(group / file).value_or(limit));
  }
  return limit;
}

// Version 2 keeps "QUOTA PERIOD" in one file, and version 1 has a file for each. A group without a
// quota has "max" or -1.
std::optional<double> cpu_quota(const fs::path& sysfs) {
  std::optional<double> cores;
  const auto limit_to = [&](const std::string& quota, const std::string& period) {
    const double share = parse_number(quota).value_or(0) / parse_number(period).value_or(HUGE_VAL);
    if (share > 0) cores = std::min(share, cores.value_or(share));
  };
  std::vector<fs::path> groups = control_groups(sysfs, "cpu");
  groups.push_back(sysfs / "fs/cgroup/cpu,cpuacct");
  for (const fs::path& group : groups) {
    const std::vector<std::string> words = split(sysfs::text_in(group / "cpu.max"), ' ');
    if (words.size() == 2) limit_to(words[0], words[1]);
    limit_to(sysfs::text_in(group / "cpu.cfs_quota_us"),
             sysfs::text_in(group / "cpu.cfs_period_us"));
  }
  return cores;
}

std::map<std::string, std::string> clock_limits(const fs::path& sysfs,
                                                const std::vector<int>& cores) {
  std::map<std::string, std::string> limits;
  for (const auto& [clock, mhz] : StateProbe(sysfs, cores, {}).caps_mhz())
    limits[clock] = format_mhz(mhz);
  const fs::path cpus = sysfs / "devices/system/cpu";
  if (sysfs::number_in(cpus / "cpufreq/boost") == 0 ||
      sysfs::number_in(cpus / "intel_pstate/no_turbo") == 1)
    limits["boost"] = "off";
  return limits;
}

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
          .power_mode = jetson_power_mode(sysfs),
          .cpu_quota = cpu_quota(sysfs),
          .clock_limits = clock_limits(sysfs, affinity),
          .variables = steering_variables()};
}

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
