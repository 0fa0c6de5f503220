#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/machine/machine_state.hpp"

namespace infermeter {

// Whether a value of --device is one of CUDA's.
bool is_nvidia_device(const std::string& device);

// An NVIDIA GPU, through the driver's management library. What fails throws Failure.
class NvidiaGpu {
 public:
  // None without the library.
  static std::vector<NvidiaGpu> all();
  // The one behind a value of --device, whose number is CUDA's and not NVML's.
  static std::optional<NvidiaGpu> behind(const std::string& device);

  unsigned index() const { return index_; }
  std::string label() const { return "nvml:" + std::to_string(index_); }
  std::string model() const;

  bool counts_energy() const;
  double joules() const;
  double watts() const;

  // Adds what the GPU tells.
  void add_to(MachineState& state) const;
  double clock_mhz() const;
  bool has_user_clocks() const;
  void lock_clock_at_maximum() const;
  void unlock_clock() const;

 private:
  NvidiaGpu(unsigned index, void* handle) : index_(index), handle_(handle) {}

  unsigned index_;
  void* handle_;
};

}  // namespace infermeter
