#include <fcntl.h>
#include <sys/file.h>

#include "remote/service.hpp"

namespace infermeter::remote {

FileDescriptor tidy_installs() {
  namespace fs = std::filesystem;
  const fs::path installs = install_root().parent_path();
  const auto opened = [](const fs::path& folder) {
    return FileDescriptor(open(folder.c_str(), O_RDONLY | O_CLOEXEC));
  };
  FileDescriptor own = opened(install_root());
  if (installs.filename() != "installs") return own;
  flock(own.get(), LOCK_SH);
  std::error_code ignored;
  const auto today = fs::file_time_type::clock::now();
  last_write_time(install_root(), today, ignored);
  const auto is_old = [&](const fs::path& path) {
    return last_write_time(path, ignored) < today - std::chrono::weeks(1);
  };
  // An upload's folder is named after its shell, which tidies up unless the board loses power.
  constexpr std::string_view partial = "partial-";
  for (const fs::path& folder : entries_of(installs, partial)) {
    if (!fs::exists("/proc/" + folder.filename().string().substr(partial.size())))
      remove_all(folder, ignored);
  }
  for (const fs::path& folder : entries_of(installs)) {
    if (folder.filename() != "files" && is_old(folder) &&
        flock(opened(folder).get(), LOCK_EX | LOCK_NB) == 0)
      remove_all(folder, ignored);
  }
  for (const fs::path& file : entries_of(installs / "files")) {
    if (hard_link_count(file, ignored) == 1 && is_old(file)) remove(file, ignored);
  }
  return own;
}

}  // namespace infermeter::remote
