#include "sensors/clock_journal.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "base/digest.hpp"
#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "sensors/nvml.hpp"
#include "sensors/sysfs.hpp"

namespace infermeter {
namespace {

constexpr const char* journal_prefix = "infermeter-clocks-";

// A reboot resets the clocks.
std::string boot_id() { return sysfs::text_in("/proc/sys/kernel/random/boot_id"); }

struct stat status_of(const FileDescriptor& file) {
  struct stat status {};
  fstat(file.get(), &status);
  return status;
}

// The journal's last holder may have removed it in the meantime.
bool take_lock(const FileDescriptor& file) {
  return flock(file.get(), LOCK_EX | LOCK_NB) == 0 && status_of(file).st_nlink == 1;
}

// A limit reads as the tightest of all that are set, so it may show the cooling's and not ours.
bool is_limit(const std::string& file) {
  return file.ends_with("min_freq") || file.ends_with("max_freq");
}

// Older kernels refuse a limit that crosses the other, so the second pass mends the first. Newer
// ones apply a limit a moment later.
void put_back_files(const EarlierClocks& earlier) {
  std::optional<std::string> trouble;
  bool written = true;
  for (int pass = 0; pass < 10 && written; ++pass) {
    if (pass > 0) std::this_thread::sleep_for(std::chrono::milliseconds(20));
    trouble.reset();
    written = false;
    for (const auto& [file, value] : earlier.files) {
      if (sysfs::text_in(file) == value && (pass > 0 || !is_limit(file))) continue;
      written = true;
      try {
        sysfs::write(file, value);
        if (!is_limit(file)) trouble = fmt::format("{} does not go back to {}", file, value);
      } catch (const Failure& failure) {
        trouble = failure.what();
      }
    }
  }
  if (trouble) throw Failure("{}", *trouble);
}

void put_back(const EarlierClocks& earlier) {
  std::optional<std::string> trouble;
  try {
    for (const NvidiaGpu& gpu :
         earlier.unlocked_gpus.empty() ? std::vector<NvidiaGpu>() : NvidiaGpu::all()) {
      if (std::ranges::count(earlier.unlocked_gpus, gpu.index()) > 0) gpu.unlock_clock();
    }
  } catch (const Failure& failure) {
    trouble = failure.what();
  }
  put_back_files(earlier);
  if (trouble) throw Failure("{}", *trouble);
}

std::optional<std::string> recover(const sysfs::Path& path) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  if (file.get() < 0 || !take_lock(file)) return std::nullopt;
  // Only our own journal is trusted, since it says what to write where and anyone can add one.
  if (const uid_t owner = status_of(file).st_uid; owner != geteuid()) {
    return fmt::format(
        "warning: A crash has left the clocks pinned ({}). Run any infermeter command as user {} "
        "to restore them.",
        path.string(), owner);
  }
  // A journal that was cut short is from before the first change.
  const Json journal = Json::parse(read_text(path), nullptr, false);
  EarlierClocks earlier;
  if (journal.is_object() && journal.value("boot", "") == boot_id()) {
    earlier = {journal.at("files"), journal.at("unlocked_gpus")};
  }
  // A file's folder may have gone, as with a container that has ended.
  std::erase_if(earlier.files, [](const auto& saved) {
    return !exists(sysfs::Path(saved.first).parent_path().parent_path());
  });
  put_back(earlier);
  unlink(path.c_str());
  if (earlier.files.empty() && earlier.unlocked_gpus.empty()) return std::nullopt;
  return "note: restored the clocks that an earlier infermeter had left pinned";
}

}  // namespace

ClockJournal::ClockJournal(const std::string& sysfs)
    : path_(lock_folder() /
            (journal_prefix + digest_of({std::filesystem::canonical(sysfs).string()}))) {
  const std::vector<std::string> recoveries = recover_clocks();
  std::error_code reported_below;
  create_directories(lock_folder(), reported_below);
  file_ = FileDescriptor(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
  if (file_.get() < 0 && errno != EEXIST) {
    throw Failure("cannot write {}: {}; name a folder for it in INFERMETER_LOCKS", path_.string(),
                  system_error_text());
  }
  if (file_.get() < 0 && !recoveries.empty()) throw Failure("{}", join(recoveries, " "));
  if (file_.get() < 0 || !take_lock(file_)) {
    throw Failure("another infermeter has pinned them, as {} shows; wait for it to end",
                  path_.string());
  }
}

void ClockJournal::note(EarlierClocks earlier) {
  earlier_ = std::move(earlier);
  const std::string text = json_text(
      {{"boot", boot_id()}, {"files", earlier_.files}, {"unlocked_gpus", earlier_.unlocked_gpus}});
  if (pwrite(file_.get(), text.data(), text.size(), 0) != std::ssize(text) ||
      ftruncate(file_.get(), std::ssize(text)) != 0)
    throw Failure("cannot write {}: {}", path_.string(), system_error_text());
}

void ClockJournal::restore() {
  put_back(earlier_);
  unlink(path_.c_str());
}

std::vector<std::string> recover_clocks() {
  std::vector<std::string> lines;
  for (const sysfs::Path& path : entries_of(lock_folder(), journal_prefix)) {
    try {
      if (const auto line = recover(path)) lines.push_back(*line);
    } catch (const std::exception& error) {
      lines.push_back(fmt::format(
          "warning: The clocks could not all be restored: {}. Each start tries again; remove {} to "
          "leave them.",
          error.what(), path.string()));
    }
  }
  return lines;
}

}  // namespace infermeter
