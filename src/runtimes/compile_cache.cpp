#include "runtimes/compile_cache.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cstdlib>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/units.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter {
namespace {

namespace fs = std::filesystem;

constexpr const char* cache_size_variable = "INFERMETER_CACHE_SIZE";

// $INFERMETER_CACHE may name a folder that holds other things too, and those are never touched.
std::vector<fs::path> compiled_entries() {
  std::set<std::string> folders;
  for (const RuntimeDeclaration& runtime : declared_runtimes())
    folders.insert(runtime.cache_folders.begin(), runtime.cache_folders.end());
  std::vector<fs::path> entries;
  for (const std::string& folder : folders) {
    for (const fs::path& entry : entries_of(cache_folder() / folder)) {
      const std::string name = entry.stem();
      const bool is_key =
          name.size() == 32 && name.find_first_not_of("0123456789abcdef") == std::string::npos;
      // A process that was killed while compiling leaves its temporary folder.
      if (is_key || name.starts_with("infermeter-")) entries.push_back(entry);
    }
  }
  return entries;
}

// Another process may remove the entry meanwhile.
double bytes_under(const fs::path& entry) {
  std::error_code gone;
  double bytes = 0;
  if (is_directory(symlink_status(entry, gone))) {
    for (const fs::path& part : entries_of(entry)) bytes += bytes_under(part);
  } else if (const std::uintmax_t size = file_size(entry, gone); !gone) {
    bytes = static_cast<double>(size);
  }
  return bytes;
}

fs::path scratch_parent() try {
  fs::path parent = cache_folder() / "scratch";
  make_private_folder(parent);
  // A process that was killed leaves its folder, and no longer holds it.
  std::error_code gone;
  for (const fs::path& entry : entries_of(parent, "infermeter-")) {
    const FileDescriptor lock(open(entry.c_str(), O_RDONLY | O_CLOEXEC));
    if (last_write_time(entry, gone) < fs::file_time_type::clock::now() - std::chrono::minutes(1) &&
        flock(lock.get(), LOCK_EX | LOCK_NB) == 0)
      remove_all(entry, gone);
  }
  return parent;
} catch (const fs::filesystem_error& error) {
  throw_unwritable_cache(error);
}

}  // namespace

void throw_unwritable_cache(const fs::filesystem_error& error) {
  throw Failure("cannot write the cache {}: {}; name another folder in INFERMETER_CACHE",
                error.path1().string(), error.code().message());
}

ScratchFolder::ScratchFolder() : folder_(scratch_parent()) {}

void limit_compile_cache(std::int64_t bytes) {
  setenv(cache_size_variable, fmt::format("{}B", bytes).c_str(), 1);
}

void move_into_cache(const fs::path& finished, const fs::path& entry) {
  std::error_code has_no_permissions;
  permissions(finished, fs::perms::owner_read | fs::perms::owner_write, has_no_permissions);
  rename(finished, entry);
}

std::shared_ptr<const FileDescriptor> hold_cache_entry(const fs::path& entry) {
  auto lock = std::make_shared<FileDescriptor>(open(entry.c_str(), O_RDONLY | O_CLOEXEC));
  flock(lock->get(), LOCK_SH);
  std::error_code absent;
  last_write_time(entry, fs::file_time_type::clock::now(), absent);
  return lock;
}

bool fill_device_cache(const fs::path& folder, const std::function<void()>& build) {
  make_private_folder(folder.parent_path());
  make_private_folder(folder);
  const FileDescriptor lock(open(folder.c_str(), O_RDONLY | O_CLOEXEC));
  // The lock is shared at first, since another process may be holding the whole entry.
  flock(lock.get(), LOCK_SH);
  if (!exists(folder / "whole")) flock(lock.get(), LOCK_EX);
  const bool is_new = !exists(folder / "whole");
  if (is_new) {
    // A build that was cut short may have left half a file.
    for (const fs::path& entry : entries_of(folder)) remove_all(entry);
    build();
    write_atomically(folder / "whole", "");
    trim_compile_cache();
  }
  // The entry is kept for an hour, since workers may load it after this process has ended.
  std::error_code read_only;
  last_write_time(folder, fs::file_time_type::clock::now() + std::chrono::hours(1), read_only);
  return is_new;
}

void trim_compile_cache() {
  const std::string given = environment_variable(cache_size_variable, "4GB");
  double excess = -naming(cache_size_variable, [&] { return parse_bytes(given); });
  std::error_code gone;
  std::multimap<fs::file_time_type, std::pair<fs::path, double>> by_use;
  for (const fs::path& entry : compiled_entries()) {
    const double bytes = bytes_under(entry);
    excess += bytes;
    by_use.emplace(last_write_time(entry, gone), std::pair(entry, bytes));
  }
  for (const auto& [used, sized] : by_use) {
    if (excess <= 0 || used > fs::file_time_type::clock::now()) return;
    const auto& [entry, bytes] = sized;
    const FileDescriptor lock(open(entry.c_str(), O_RDONLY | O_CLOEXEC));
    if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) continue;
    remove_all(entry, gone);
    excess -= bytes;
  }
}

}  // namespace infermeter
