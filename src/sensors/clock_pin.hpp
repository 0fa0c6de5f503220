#pragma once

#include <map>
#include <string>
#include <vector>

#include "sensors/clock_journal.hpp"

namespace infermeter {

// Holds the CPUs' and GPUs' clocks at their maximum while it lives.
class ClockPin {
 public:
  // Of the NVIDIA GPUs, only those in `devices` are pinned. Throws a Failure with the remedy, and
  // has then changed nothing.
  ClockPin(const std::string& sysfs, const std::vector<std::string>& devices);
  ClockPin(const ClockPin&) = delete;
  ClockPin& operator=(const ClockPin&) = delete;
  ~ClockPin() { release(); }

  // Returns the clocks as they were read back.
  const std::map<std::string, double>& mhz() const { return mhz_; }

 private:
  void pin(const std::string& sysfs, const std::vector<std::string>& devices);
  void release() noexcept;

  ClockJournal journal_;
  std::map<std::string, double> mhz_;
};

}  // namespace infermeter
