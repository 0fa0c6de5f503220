#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/machine/machine_state.hpp"

namespace infermeter {

bool is_nvidia_device(const std::string& device);

// An NVIDIA GPU is reached through the driver's management library. Errors throw Failure.
class NvidiaGpu {
 public:
  // Returns no GPUs if the library is missing.
  static std::vector<NvidiaGpu> all();
  // Finds the GPU behind a value of --device, whose number is CUDA's and not NVML's.
  static std::optional<NvidiaGpu> behind(const std::string& device);

  unsigned index() const { return index_; }
  std::string label() const { return "nvml:" + std::to_string(index_); }
  std::string model() const;

  bool counts_energy() const;
  double joules() const;
  double watts() const;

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
