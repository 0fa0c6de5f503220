#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json_fwd.hpp"

namespace infermeter {

// What about a machine can change a measurement.
struct Platform {
  std::string host;
  std::string cpu;
  std::string architecture;
  int cores = 0;
  std::vector<int> affinity;            // The cores that this process may use.
  std::optional<std::string> governor;  // Of those cores; absent without cpufreq.
  std::string os;
  std::string kernel;
  std::int64_t memory_bytes = 0;          // Physical, or the container's limit. 0 if unknown.
  std::optional<std::string> power_mode;  // A Jetson's.
  std::optional<double> cpu_quota;        // How many cores' worth of time a container allows.
  std::map<std::string, std::string> clock_limits;  // Those that are not the hardware's own.
  std::map<std::string, std::string> variables;     // Of the environment, that steer a runtime.

  // How many threads can run at once without being held back.
  int usable_cores() const;
};
INFERMETER_DECLARE_JSON(Platform);

// Its memory, or this machine's where that is not known.
std::int64_t memory_to_fit(const Platform& platform);

}  // namespace infermeter
