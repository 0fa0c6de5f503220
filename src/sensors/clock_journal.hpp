#pragma once

#include <string>
#include <vector>

#include "base/system/files.hpp"

namespace infermeter {

// This is the state of a machine's clocks before they were pinned.
struct EarlierClocks {
  std::vector<std::pair<std::string, std::string>> files;  // They are in restoring order.
  std::vector<unsigned> unlocked_gpus;                     // These are NVML's indices.
};

// The journal keeps that state on disk while the clocks are pinned. Its writer holds a lock on it,
// so a journal that can be locked was left by a crash.
class ClockJournal {
 public:
  // Throws Failure if another process has pinned this machine's clocks.
  explicit ClockJournal(const std::string& sysfs);

  // Call this before the first change, so that a crash cannot lose the earlier state.
  void note(EarlierClocks earlier);
  // Throws Failure, and keeps the journal, if anything could not be put back.
  void restore();

 private:
  std::filesystem::path path_;
  FileDescriptor file_;
  EarlierClocks earlier_;
};

// Restores what crashed processes left pinned. Gives a line for the user about each.
std::vector<std::string> recover_clocks();

}  // namespace infermeter
