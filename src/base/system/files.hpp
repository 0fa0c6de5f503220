#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/system/temporary.hpp"

namespace infermeter {

class FileDescriptor {
 public:
  explicit FileDescriptor(int descriptor = -1) : descriptor_(descriptor) {}
  FileDescriptor(FileDescriptor&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~FileDescriptor();

  int get() const { return descriptor_; }

 private:
  int descriptor_;
};

// Tells whether a path still leads to the file that was read, with the same contents.
struct FileStamp {
  std::filesystem::path path;
  std::array<std::int64_t, 4> state{};

  bool still_holds() const;
};

// A regular file that the user named, mapped read-only. Throws BadInput if it cannot be read.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return {static_cast<const char*>(address_), size_}; }

  const FileStamp& stamp() const { return stamp_; }

 private:
  FileStamp stamp_;
  void* address_ = nullptr;
  std::size_t size_ = 0;
};

// A file in memory that child processes can open by its path. It cannot outlive this process.
class MemoryFile {
 public:
  MemoryFile();

  void append(std::string_view bytes);
  // Several threads may write at once. It is not to be mixed with `append`.
  void write_at(std::int64_t offset, std::string_view bytes);
  std::filesystem::path path() const;

 private:
  FileDescriptor descriptor_;
};

// For small system files. Empty if the file cannot be read.
std::string read_text(const std::filesystem::path& path);

// Those whose names start with `prefix`, sorted; none if the folder cannot be read.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder,
                                              std::string_view prefix = "");

// False, with errno set, if it could not.
bool write_all(const FileDescriptor& file, std::string_view bytes);

// Whether the file exists and may not be written. One that nobody may write is so for root too.
bool is_write_protected(const std::filesystem::path& path);
// Throws BadInput where `write_atomically` would, so that a command can stop before its work.
void require_writable_file(const std::filesystem::path& path);
// A reader sees the old file or the whole new one, which keeps the old one's owner and permissions.
void write_atomically(const std::filesystem::path& path, std::string_view bytes);

// Makes the folder if need be, and closes it to other users. Throws filesystem_error.
void make_private_folder(const std::filesystem::path& folder);

// The folder that holds bin/ and lib/ of this program.
std::filesystem::path install_root();

// infermeter's folder under the one that an XDG variable names, else under `in_home`. Empty
// without a home.
std::filesystem::path user_folder(const char* xdg_variable, const std::filesystem::path& in_home);
// $INFERMETER_CACHE, else under the XDG cache folder.
std::filesystem::path cache_folder();

// $INFERMETER_LOCKS, else the folder for locks that all users of the machine share.
std::filesystem::path lock_folder();

// Returns `fallback` if the variable is unset or empty.
std::string environment_variable(const char* name, const char* fallback = "");

}  // namespace infermeter
