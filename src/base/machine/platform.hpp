#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json_fwd.hpp"

namespace infermeter {

// A platform is all that can change a measurement about a machine.
struct Platform {
  std::string host;
  std::string cpu;
  std::string architecture;
  int cores = 0;
  std::vector<int> affinity;            // This process may use these cores.
  std::optional<std::string> governor;  // It is that of those cores, and needs cpufreq.
  std::string os;
  std::string kernel;
  std::int64_t memory_bytes = 0;          // A container's limit counts. It is 0 if unknown.
  std::optional<std::string> power_mode;  // Only a Jetson has one.
  std::optional<double> cpu_quota;        // A container allows this many cores' worth of time.
  std::map<std::string, std::string> clock_limits;  // The hardware's own limits are left out.
  std::map<std::string, std::string> variables;     // These variables steer a runtime.

  // Returns how many threads can run at once without being held back.
  int usable_cores() const;
};
INFERMETER_DECLARE_JSON(Platform);

// Returns the platform's memory, or this machine's where that is not known.
std::int64_t memory_to_fit(const Platform& platform);

}  // namespace infermeter
