#include "base/files.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <algorithm>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "base/error.hpp"

namespace infermeter {
namespace {

std::array<std::int64_t, 4> state_of(const struct stat& status) {
  return {static_cast<std::int64_t>(status.st_ino), status.st_size, status.st_mtim.tv_sec,
          status.st_mtim.tv_nsec};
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
  if (pwrite(descriptor_.get(), bytes.data(), bytes.size(), offset) != std::ssize(bytes))
    throw Failure("cannot write to memory: {}", system_error_text());
}

std::filesystem::path MemoryFile::path() const {
  return fmt::format("/proc/{}/fd/{}", getpid(), descriptor_.get());
}

TemporaryFolder::TemporaryFolder() {
  std::string name = std::filesystem::temp_directory_path() / "infermeter-XXXXXX";
  if (mkdtemp(name.data()) == nullptr)
    throw Failure("cannot make the folder {}: {}", name, system_error_text());
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  remove_all(path_, ignored);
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

void write_atomically(const std::filesystem::path& path, std::string_view bytes) {
  // Renaming would replace a link or a device instead of writing to it.
  const std::filesystem::path target = std::filesystem::weakly_canonical(path);
  if (exists(target) && !is_regular_file(target)) {
    throw BadInput("cannot write {}: it is not a regular file", path.string());
  }
  const std::string partial = fmt::format("{}.{}.partial", target.string(), getpid());
  const FileDescriptor file(open(partial.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (file.get() < 0) throw BadInput("cannot write {}: {}", path.string(), system_error_text());
  if (!write_all(file, bytes) || fsync(file.get()) != 0 ||
      rename(partial.c_str(), target.c_str()) != 0) {
    const std::string cause = system_error_text();
    unlink(partial.c_str());
    throw Failure("cannot write {}: {}", path.string(), cause);
  }
}

std::filesystem::path install_root() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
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
  const std::string chosen = environment_variable("INFERMETER_LOCKS");
  return chosen.empty() ? "/run/lock" : chosen;
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace infermeter
