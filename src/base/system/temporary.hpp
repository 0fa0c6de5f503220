#pragma once

#include <atomic>
#include <filesystem>
#include <string>

namespace infermeter {

// This variable tells a ChildProcess which TemporaryPath its parent keeps for it.
constexpr const char* scratch_variable = "INFERMETER_SCRATCH";

// This is a fresh name in a folder. Whatever is made under that name is removed with this object,
// or by `remove_temporary_paths`.
class TemporaryPath {
 public:
  // The name lies in $TMPDIR, else in /tmp.
  TemporaryPath();
  explicit TemporaryPath(const std::filesystem::path& parent);
  TemporaryPath(const TemporaryPath&) = delete;
  TemporaryPath& operator=(const TemporaryPath&) = delete;
  ~TemporaryPath();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  std::atomic<const std::string*>* slot_ = nullptr;
};

// Makes a new folder that only this user can enter. Throws Failure.
class TemporaryFolder : public TemporaryPath {
 public:
  // In a child process it lies where the parent removes it, even if the child is killed.
  TemporaryFolder();
  explicit TemporaryFolder(const std::filesystem::path& parent);
};

// A signal handler may call this before it ends the process.
void remove_temporary_paths();

}  // namespace infermeter
