#include "base/system/temporary.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <random>

#include "base/error.hpp"
#include "base/system/files.hpp"

namespace infermeter {
namespace {

// A signal handler reads these. Whoever empties a slot owns its string.
std::array<std::atomic<const std::string*>, 512> temporary_paths;

// std::filesystem::remove_all allocates, which a signal handler must not.
void remove_tree(int parent, const char* name) {
  if (unlinkat(parent, name, 0) == 0 || errno == ENOENT) return;
  const FileDescriptor folder(
      openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  alignas(dirent64) std::array<char, 4096> listing{};
  for (long size = 0;
       (size = syscall(SYS_getdents64, folder.get(), listing.data(), listing.size())) > 0;) {
    for (long at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(listing.data() + at);
      const std::string_view child = entry->d_name;
      if (child != "." && child != "..") remove_tree(folder.get(), entry->d_name);
      at += entry->d_reclen;
    }
  }
  unlinkat(parent, name, AT_REMOVEDIR);
}

std::filesystem::path system_temporary_folder() { return environment_variable("TMPDIR", "/tmp"); }

std::filesystem::path scratch_folder() {
  const std::string given = environment_variable(scratch_variable);
  if (given.empty()) return system_temporary_folder();
  if (mkdir(given.c_str(), S_IRWXU) != 0 && errno != EEXIST)
    throw Failure("cannot make the folder {}: {}", given, system_error_text());
  return given;
}

}  // namespace

TemporaryPath::TemporaryPath() : TemporaryPath(system_temporary_folder()) {}

TemporaryPath::TemporaryPath(const std::filesystem::path& parent) {
  std::random_device random;
  path_ = absolute(parent / fmt::format("infermeter-{:08x}{:08x}", random(), random()));
  const auto* name = new std::string(path_);
  for (auto& slot : temporary_paths) {
    if (const std::string* empty = nullptr; slot.compare_exchange_strong(empty, name)) {
      slot_ = &slot;
      return;
    }
  }
  delete name;
}

TemporaryPath::~TemporaryPath() {
  remove_tree(AT_FDCWD, path_.c_str());
  if (slot_ != nullptr) delete slot_->exchange(nullptr);
}

TemporaryFolder::TemporaryFolder() : TemporaryFolder(scratch_folder()) {}

TemporaryFolder::TemporaryFolder(const std::filesystem::path& parent) : TemporaryPath(parent) {
  if (mkdir(path().c_str(), S_IRWXU) != 0)
    throw Failure("cannot make a folder in {}: {}", parent.string(), system_error_text());
}

void remove_temporary_paths() {
  for (auto& slot : temporary_paths) {
    if (const std::string* name = slot.exchange(nullptr)) remove_tree(AT_FDCWD, name->c_str());
  }
}

}  // namespace infermeter
