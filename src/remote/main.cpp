// infermeter-device: runs jobs on the machine that it is on, for an SSH client or for an agent.
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <csignal>

#include "base/system/child_process.hpp"
#include "remote/service.hpp"
#include "sensors/clock_journal.hpp"

namespace infermeter::remote {
namespace {

// For a program that was uploaded over SSH: marks its install as in use while the result lives, and
// removes those beside it that are unfinished, or that nobody has used for a week.
// executors/ssh/board_install.cpp makes them.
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

}  // namespace
}  // namespace infermeter::remote

int main(int argc, char** argv) {
  using namespace infermeter;
  const bool over_ssh = argc == 2 && std::string_view(argv[1]) == "ssh";
  std::optional<Channel> caller = over_ssh ? std::nullopt : connect_to_parent();
  if (!over_ssh && !caller) {
    std::fputs("infermeter-device is started by infermeter, not by hand\n", stderr);
    return 2;
  }
  FileDescriptor install;
  if (over_ssh) {
    const auto own = [](int stream) { return FileDescriptor(fcntl(stream, F_DUPFD_CLOEXEC, 0)); };
    caller.emplace(own(STDIN_FILENO), own(STDOUT_FILENO));
    caller->send_packets();  // A job that the shell's rc started may still print.
    install = remote::tidy_installs();
  }
  end_children_on_interrupt();
  // Unlike SIG_IGN, a handler is not passed on to a meter's command.
  std::signal(SIGPIPE, [](int /*signal_number*/) {});
  recover_clocks();
  remote::serve_link(*caller);
}
