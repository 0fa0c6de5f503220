#include "sensors/sysfs.hpp"

#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/error.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"

namespace infermeter::sysfs {
namespace {

std::vector<Path> expand(const Path& root, const std::string& pattern) {
  std::vector<Path> found{root};
  for (const std::string& level : split(pattern, '/')) {
    const bool is_literal = level.find_first_of("*?[") == std::string::npos;
    for (const Path& folder : std::exchange(found, {})) {
      if (is_literal) {
        found.push_back(folder / level);  // `find` drops it if it is not there.
        continue;
      }
      for (Path& entry : entries_of(folder)) {
        if (fnmatch(level.c_str(), entry.filename().c_str(), 0) == 0)
          found.push_back(std::move(entry));
      }
    }
  }
  return found;
}

bool is_forbidden() { return errno == EACCES || errno == EPERM; }

}  // namespace

std::vector<Path> find(const Path& root, const std::vector<std::string>& patterns) {
  std::vector<Path> found;
  std::set<Path> targets;
  for (const std::string& pattern : patterns) {
    for (Path& path : expand(root, pattern)) {
      std::error_code gone;
      if (targets.insert(canonical(path, gone)).second && !gone) found.push_back(std::move(path));
    }
  }
  return found;
}

std::string read(const Path& file) {
  const FileDescriptor descriptor(open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  std::array<char, 4096> text{};
  const ssize_t size =
      descriptor.get() < 0 ? -1 : ::read(descriptor.get(), text.data(), text.size());
  if (size >= 0) return trimmed({text.data(), static_cast<std::size_t>(size)});
  const char* remedy =
      is_forbidden() ? "; run as root, or allow reading it with `sudo chmod a+r`" : "";
  throw Failure("cannot read {}: {}{}", file.string(), system_error_text(), remedy);
}

std::int64_t read_number(const Path& file) {
  const std::string text = read(file);
  if (const auto number = parse_integer(text)) return *number;
  throw Failure("{} holds '{}', which is not a whole number", file.string(),
                one_line(text.substr(0, 40)));
}

void write(const Path& file, const std::string& value) {
  const FileDescriptor descriptor(open(file.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC));
  const std::string line = value + '\n';
  if (descriptor.get() >= 0 &&
      ::write(descriptor.get(), line.data(), line.size()) == std::ssize(line))
    return;
  throw Failure("cannot write {} to {}: {}", value, file.string(), system_error_text());
}

std::string text_in(const Path& file) { return trimmed(read_text(file)); }
std::optional<std::int64_t> number_in(const Path& file) { return parse_integer(text_in(file)); }

Path cpu_folder(const Path& root, int core) {
  return root / fmt::format("devices/system/cpu/cpu{}", core);
}

// Memory buses and video engines have devfreq too. Tegra names its GPUs by their chips.
std::vector<Path> gpu_clock_folders(const Path& root) {
  std::vector<Path> folders = find(root, {"class/devfreq/*", "class/misc/mali*/device/devfreq/*",
                                          "devices/*.*/devfreq/*", "devices/platform/*/devfreq/*"});
  std::erase_if(folders, [](const Path& folder) {
    return std::ranges::none_of(
        std::array{"gpu", "mali", "kgsl-3d", "gm20b", "gp10b", "gv11b", "ga10b"},
        [&](const char* word) { return contains(folder.filename().string(), word); });
  });
  return folders;
}

std::optional<std::int64_t> highest_gpu_hertz(const Path& folder) {
  std::optional<std::int64_t> highest;
  for (const std::string& hertz : split(text_in(folder / "available_frequencies"), ' '))
    highest = std::max(highest, parse_integer(hertz));
  return highest;
}

}  // namespace infermeter::sysfs
