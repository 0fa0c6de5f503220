#pragma once

#include <string>
#include <vector>

#include "base/machine/machine_state.hpp"
#include "sensors/nvml.hpp"
#include "sensors/sysfs.hpp"

namespace infermeter {

// Finds a machine's clocks, temperatures and signs of throttling once, and reads them often.
class StateProbe {
 public:
  // Watches these cores, and the NVIDIA GPUs among the values of --device.
  StateProbe(const sysfs::Path& root, const std::vector<int>& cores,
             const std::vector<std::string>& devices);

  MachineState read() const;
  // Returns the limits that someone has set below the hardware's highest clocks. While the machine
  // throttles they cannot be told from the limits of heat, so none are returned.
  std::map<std::string, double> caps_mhz() const;

 private:
  struct Gauge {
    std::string name;
    std::vector<sysfs::Path> files;  // The highest value among them counts.
    double per_unit = 1;
    std::optional<std::int64_t> ceiling;  // A limit has the hardware's maximum here.
  };

  void find_clocks(const sysfs::Path& root, const std::vector<int>& cores);
  void find_heat(const sysfs::Path& root);
  void find_guards(const sysfs::Path& root);

  std::vector<Gauge> clocks_;
  std::vector<Gauge> limits_;
  std::vector<Gauge> temperatures_;
  std::vector<Gauge> brakes_;
  std::vector<sysfs::Path> event_counts_;
  std::vector<sysfs::Path> firmware_flags_;
  std::vector<NvidiaGpu> gpus_;
};

}  // namespace infermeter
