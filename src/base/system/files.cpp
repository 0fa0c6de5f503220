#include "base/system/files.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>
#include <algorithm>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"

namespace infermeter {
namespace {

std::array<std::int64_t, 4> state_of(const struct stat& status) {
  return {static_cast<std::int64_t>(status.st_ino), status.st_size, status.st_mtim.tv_sec,
          status.st_mtim.tv_nsec};
}

// Only root can give a file away, and some file systems have no permissions, so a step may fail.
// The new file is then no more open than the old one.
void copy_permissions(const std::filesystem::path& old, const struct stat& status,
                      const FileDescriptor& file) {
  const bool keeps_group = fchown(file.get(), status.st_uid, status.st_gid) == 0 ||
                           fchown(file.get(), static_cast<uid_t>(-1), status.st_gid) == 0;
  const char* const access_list = "system.posix_acl_access";
  std::string list(std::size_t{1} << 16U, '\0');
  if (const ssize_t size = getxattr(old.c_str(), access_list, list.data(), list.size()); size > 0)
    fsetxattr(file.get(), access_list, list.data(), size, 0);
  fchmod(file.get(), status.st_mode & (S_IRWXU | S_IRWXO | (keeps_group ? S_IRWXG : 0)));
}

}  // namespace

bool write_all(const FileDescriptor& file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file.get(), bytes.data(), bytes.size());
    if (written < 0) return false;
    bytes.remove_prefix(written);
  }
  return true;
}

bool FileStamp::still_holds() const {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && state_of(status) == state;
}

FileDescriptor::~FileDescriptor() {
  if (descriptor_ >= 0) close(descriptor_);
}

MappedFile::MappedFile(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (file.get() < 0 || fstat(file.get(), &status) != 0) {
    throw BadInput("cannot read {}: {}", path.string(), system_error_text());
  }
  if (!S_ISREG(status.st_mode)) {
    throw BadInput("{} is {}", path.string(),
                   S_ISDIR(status.st_mode) ? "a folder, not a file" : "not a regular file");
  }
  stamp_ = {path, state_of(status)};
  if (status.st_size == 0) return;
  void* address = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (address == MAP_FAILED) {
    throw BadInput("cannot read {}: {}", path.string(), system_error_text());
  }
  address_ = address;
  size_ = status.st_size;
}

MappedFile::~MappedFile() {
  if (address_ != nullptr) munmap(address_, size_);
}

MemoryFile::MemoryFile() : descriptor_(memfd_create("infermeter", MFD_CLOEXEC)) {
  if (descriptor_.get() < 0) throw Failure("cannot make a file in memory: {}", system_error_text());
}

void MemoryFile::append(std::string_view bytes) {
  if (!write_all(descriptor_, bytes))
    throw Failure("cannot write to memory: {}", system_error_text());
}

void MemoryFile::write_at(std::int64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(descriptor_.get(), bytes.data(), bytes.size(), offset);
    if (written < 0) throw Failure("cannot write to memory: {}", system_error_text());
    bytes.remove_prefix(written);
    offset += written;
  }
}

std::filesystem::path MemoryFile::path() const {
  return fmt::format("/proc/{}/fd/{}", getpid(), descriptor_.get());
}

std::string read_text(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder,
                                              std::string_view prefix) {
  std::error_code unreadable;
  std::vector<std::filesystem::path> entries;
  for (const auto& entry : std::filesystem::directory_iterator(folder, unreadable)) {
    if (entry.path().filename().native().starts_with(prefix)) entries.push_back(entry.path());
  }
  std::ranges::sort(entries);
  return entries;
}

bool is_write_protected(const std::filesystem::path& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 &&
         ((status.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) == 0 || access(path.c_str(), W_OK) != 0);
}

void require_writable_file(const std::filesystem::path& path) {
  std::error_code error;
  const std::filesystem::path target = weakly_canonical(absolute(path), error);
  const auto refuse = [&](const std::string& cause) {
    throw BadInput("cannot write {}: {}", path.string(), cause);
  };
  if (error) refuse(error.message());
  if (is_directory(target)) refuse("it is a folder");
  // Renaming would replace a device, or a link to nothing, instead of writing to it.
  if (exists(symlink_status(target)) && !is_regular_file(target))
    refuse("it is not a regular file");
  if (is_write_protected(target)) refuse("it is read-only");
  if (access((target.parent_path() / ".").c_str(), W_OK) != 0) refuse(system_error_text());
}

void write_atomically(const std::filesystem::path& path, std::string_view bytes) {
  require_writable_file(path);
  const std::filesystem::path target = weakly_canonical(absolute(path));
  struct stat old {};
  const bool replaces = stat(target.c_str(), &old) == 0;
  const TemporaryPath partial(target.parent_path());
  const FileDescriptor file(open(partial.path().c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                 replaces ? 0600 : 0666));
  if (file.get() >= 0 && replaces) copy_permissions(target, old, file);
  if (file.get() < 0 || !write_all(file, bytes) || fsync(file.get()) != 0 ||
      rename(partial.path().c_str(), target.c_str()) != 0) {
    throw Failure("cannot write {}: {}", path.string(), system_error_text());
  }
}

void make_private_folder(const std::filesystem::path& folder) {
  create_directories(folder);
  // A file system without permissions, such as a memory card's, refuses.
  chmod(folder.c_str(), S_IRWXU);
}

std::filesystem::path install_root() {
  // A program that uses the library lies anywhere, and the library lies in the install.
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&install_root), &self);
  const bool is_library = contains(self.dli_fname, "/libinfermeter.so");
  const auto own = is_library ? std::filesystem::canonical(self.dli_fname)
                              : std::filesystem::read_symlink("/proc/self/exe");
  return own.parent_path().parent_path();
}

std::filesystem::path user_folder(const char* xdg_variable, const std::filesystem::path& in_home) {
  // The XDG specification says to ignore a relative path.
  std::filesystem::path folder = environment_variable(xdg_variable);
  if (!folder.is_absolute()) folder = environment_variable("HOME") / in_home;
  return folder.is_absolute() ? folder / "infermeter" : "";
}

std::filesystem::path cache_folder() {
  std::filesystem::path folder = environment_variable("INFERMETER_CACHE");
  if (folder.empty()) folder = user_folder("XDG_CACHE_HOME", ".cache");
  if (folder.empty()) throw Failure("HOME is not set: name a folder in INFERMETER_CACHE");
  return absolute(folder);
}

std::filesystem::path lock_folder() {
  // Outside Debian's family /run/lock is root's, and all users must agree on the folder.
  std::error_code absent;
  const auto rights = std::filesystem::status("/run/lock", absent).permissions();
  const bool is_shared =
      !absent && (rights & std::filesystem::perms::others_write) != std::filesystem::perms::none;
  return environment_variable("INFERMETER_LOCKS", is_shared ? "/run/lock" : "/dev/shm");
}

std::string environment_variable(const char* name, const char* fallback) {
  const char* value = std::getenv(name);
  return value == nullptr || *value == '\0' ? fallback : value;
}

}  // namespace infermeter
