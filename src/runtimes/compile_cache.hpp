#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>

#include "base/system/files.hpp"

// The cache keeps what compilers and runtimes make of models. An entry is a file or a folder whose
// name starts with its key, and lies in its compiler's folder. Processes may share the cache.
namespace infermeter {

// The limit is $INFERMETER_CACHE_SIZE, else 4 GB. This sets it, for workers too.
void limit_compile_cache(std::int64_t bytes);

[[noreturn]] void throw_unwritable_cache(const std::filesystem::filesystem_error& error);

// Renames a finished file into its place, where only this user can read it.
void move_into_cache(const std::filesystem::path& finished, const std::filesystem::path& entry);

// Marks the entry as just used, and keeps it in the cache for as long as the lock lives.
std::shared_ptr<const FileDescriptor> hold_cache_entry(const std::filesystem::path& entry);

// A folder of the cache for files that last as long as it does, and may be too large for memory.
// The system's temporary folder often lies in memory. Throws Failure.
class ScratchFolder {
 public:
  ScratchFolder();
  const std::filesystem::path& path() const { return folder_.path(); }

 private:
  TemporaryFolder folder_;
  std::shared_ptr<const FileDescriptor> lock_ = hold_cache_entry(folder_.path());
};

// Runs `build` unless the folder is marked whole already. Returns whether it ran.
bool fill_device_cache(const std::filesystem::path& folder, const std::function<void()>& build);

// Removes the least recently used entries that are not kept, until the rest is within the limit.
void trim_compile_cache();

}  // namespace infermeter
