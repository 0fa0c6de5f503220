// infermeter-device: runs jobs on the machine that it is on, for an SSH client or for an agent.
#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "base/system/child_process.hpp"
#include "remote/service.hpp"
#include "sensors/clock_journal.hpp"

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
