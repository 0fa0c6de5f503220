#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "remote/service.hpp"

namespace infermeter::remote {
namespace {

// Linux refuses O_CREAT on another user's file in a shared folder, even if it exists.
FileDescriptor open_for_all(const std::filesystem::path& path) {
  FileDescriptor made(open(path.c_str(), O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444));
  if (made.get() >= 0) {
    fchmod(made.get(), 0444);  // The umask must not keep other users out.
    return made;
  }
  if (errno != EEXIST) return made;
  return FileDescriptor(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
}

}  // namespace

DeviceLock::DeviceLock(const std::function<void()>& while_waiting) {
  const std::filesystem::path path = lock_folder() / "infermeter-device.lock";
  std::error_code reported_below;
  create_directories(lock_folder(), reported_below);
  file_ = open_for_all(path);
  while (file_.get() < 0 || flock(file_.get(), LOCK_EX | LOCK_NB) != 0) {
    if (file_.get() < 0 || errno != EWOULDBLOCK) {
      throw Failure("cannot lock {}: {}; name a folder for it in the device's INFERMETER_LOCKS",
                    path.string(), system_error_text());
    }
    while_waiting();
    system_clock().sleep_until(system_clock().now() + std::chrono::milliseconds(50));
  }
}

}  // namespace infermeter::remote
