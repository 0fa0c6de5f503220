#include "base/machine/platform.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/json.hpp"

namespace infermeter {

void to_json(Json& json, const Platform& value) {
  INFERMETER_WRITE_FIELDS(host, cpu, architecture, cores, affinity, governor, os, kernel)
  json["memory_bytes"] = value.memory_bytes > 0 ? Json(value.memory_bytes) : Json();
  INFERMETER_WRITE_FIELDS(power_mode, cpu_quota, clock_limits, variables)
}

void from_json(const Json& json, Platform& value) {
  INFERMETER_READ_FIELDS(host, cpu, architecture, cores, affinity, governor, os, kernel, power_mode,
                         cpu_quota, clock_limits, variables)
  value.memory_bytes =
      json.value("memory_bytes", Json()).get<std::optional<std::int64_t>>().value_or(0);
}

int Platform::usable_cores() const {
  const auto allowed = static_cast<double>(affinity.size());
  if (!cpu_quota) return static_cast<int>(allowed);
  return static_cast<int>(std::min(std::max(*cpu_quota, 1.0), allowed));
}

std::int64_t memory_to_fit(const Platform& platform) {
  return platform.memory_bytes > 0 ? platform.memory_bytes
                                   : sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

}  // namespace infermeter
