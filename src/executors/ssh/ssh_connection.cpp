#include "executors/ssh/ssh_connection.hpp"

#include <unistd.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "executors/ssh/board_install.hpp"

namespace infermeter {
namespace {

using namespace std::chrono_literals;

// The board shows life every second, and a short --timeout is about the model.
Duration timeout_of(const Access& access) { return std::max<Duration>(access.timeout, 5s); }

std::vector<std::string> ssh_command(const Target& board, const Access& access) {
  std::vector<std::string> words{"ssh", "-T",
                                 "-o",  "RemoteCommand=none",
                                 "-o",  fmt::format("ConnectTimeout={}", timeout_of(access) / 1s)};
  // The user's master connection still serves. Ours ends with the run, so no other may ride on it.
  words.insert(words.end(), {"-o", "ControlMaster=no"});
  if (access.known_hosts_only) words.insert(words.end(), {"-o", "StrictHostKeyChecking=yes"});
  if (access.ssh_config) words.insert(words.end(), {"-F", *access.ssh_config});
  if (board.port) words.insert(words.end(), {"-p", std::to_string(*board.port)});
  if (!board.user.empty()) words.insert(words.end(), {"-l", board.user});
  words.insert(words.end(), {"--", board.host, board_command()});
  return words;
}

// Otherwise it exits with the status of the command.
bool ssh_itself_failed(const std::optional<int>& status) { return status.value_or(255) == 255; }

}  // namespace

SshConnection::SshConnection(const Target& board, const Access& access)
    : name_(board.address()),
      timeout_(timeout_of(access)),
      ssh_(ChildProcess::OnStandardStreams{}, ssh_command(board, access)) {
  try {
    // Someone may be typing a password.
    install_on_board(ssh_.channel(), isatty(STDERR_FILENO) != 0 ? timeout_ + 5min : timeout_ + 1s,
                     timeout_);
    ssh_.channel().receive_packets();
    link_.emplace(ssh_.channel(), timeout_);
    ssh_.clear_log();
  } catch (const ChannelClosed&) {
    const bool is_unreached = ssh_itself_failed(ssh_.await_exit(2s));
    throw Failure("cannot {} {}: {}", is_unreached ? "connect to" : "start infermeter on", name_,
                  ssh_.last_log_line());
  } catch (const ChannelTimeout&) {
    throw Failure("cannot connect to {}: it did not answer within {} (--timeout)", name_,
                  format_duration(timeout_));
  } catch (const Failure& failure) {
    throw Failure("cannot use {}: {}", name_, failure.what());
  }
}

void SshConnection::use(const std::function<void(remote::Link&)>& work) try {
  work(*link_);
} catch (const ChannelClosed&) {
  const std::optional<int> status = ssh_.await_exit(2s);
  const std::string last_words = ssh_.last_log_line();
  if (ssh_itself_failed(status))
    throw BoardLost("lost the connection to {}: {}", name_,
                    last_words.empty() ? "ssh ended" : last_words);
  throw BoardLost("crashed: infermeter's program on {} exited with status {} {}", name_, *status,
                  last_words);
} catch (const ChannelTimeout&) {
  throw BoardLost("lost the connection to {}: it said nothing for {}", name_,
                  format_duration(timeout_));
}

}  // namespace infermeter
