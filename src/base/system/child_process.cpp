#include "base/system/child_process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <fstream>

#include "base/error.hpp"
#include "base/text.hpp"

namespace infermeter {
namespace {

constexpr int channel_descriptor = 3;

thread_local bool is_probed = false;

// A signal handler reads these. A child that finds no slot still dies of PR_SET_PDEATHSIG.
std::array<std::atomic<pid_t>, 256> living_children;
std::array<std::atomic<pid_t>, 256> tidying_children;

void replace_child(pid_t before, pid_t after, bool tidies_up) {
  for (std::atomic<pid_t>& slot : tidies_up ? tidying_children : living_children) {
    pid_t expected = before;
    if (slot.compare_exchange_strong(expected, after)) return;
  }
}

int kill_and_reap(pid_t child, bool tidies_up) {
  const int signal_number = tidies_up ? SIGTERM : SIGKILL;
  // A child that leads no group is killed alone.
  if (kill(-child, signal_number) != 0) kill(child, signal_number);
  if (tidies_up) kill(child, SIGCONT);  // A stopped child would never end.
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

std::string describe_ending(int status) {
  if (WIFEXITED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  const int signal_number = WTERMSIG(status);
  return fmt::format("was killed by signal {} ({}{})", signal_number, strsignal(signal_number),
                     signal_number == SIGKILL ? ", as when memory runs out" : "");
}

// Sets up a process whose crash is expected, and is reported by its parent.
void prepare_to_be_lost() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // If memory runs out, the kernel should end this process and no other.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  // Dumping gigabytes of core would hold up the report.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
}

sigset_t ending_signals() {
  sigset_t signals{};
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) sigaddset(&signals, number);
  return signals;
}

// Other threads run on, and would store a worker's end as a crash, so the slow children go first.
void on_interrupt(int signal_number) {
  for (const bool tidies_up : {true, false}) {
    for (std::atomic<pid_t>& slot : tidies_up ? tidying_children : living_children) {
      if (const pid_t child = slot.exchange(0); child > 0) kill_and_reap(child, tidies_up);
    }
  }
  remove_temporary_paths();
  std::signal(signal_number, SIG_DFL);
  std::raise(signal_number);
}

int spawn(pid_t& child, std::vector<std::string> command, int socket,
          const std::filesystem::path& log, const std::filesystem::path& scratch,
          const ChildProcess::OnStandardStreams* streams) {
  posix_spawn_file_actions_t actions{};
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_t attributes{};
  posix_spawnattr_init(&attributes);
  if (streams != nullptr) {
    posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, socket, STDOUT_FILENO);
    if (!streams->output.empty()) {
      posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, streams->output.c_str(),
                                       O_WRONLY | O_CREAT | O_TRUNC, S_IRUSR | S_IWUSR);
    }
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_APPEND, 0);
  } else {
    posix_spawn_file_actions_adddup2(&actions, socket, channel_descriptor);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_APPEND, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  }
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
  const std::string prefix = fmt::format("{}=", scratch_variable);
  std::string own_scratch = prefix + scratch.string();
  std::vector<char*> variables{own_scratch.data()};
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with(prefix)) variables.push_back(*variable);
  }
  variables.push_back(nullptr);
  const int error =
      posix_spawnp(&child, arguments[0], &actions, &attributes, arguments.data(), variables.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

}  // namespace

ChildProcess::ChildProcess(const std::filesystem::path& program, std::vector<std::string> arguments,
                           bool tidies_up)
    : tidies_up_(tidies_up) {
  arguments.insert(arguments.begin(), program);
  start(std::move(arguments), nullptr);
}

ChildProcess::ChildProcess(const OnStandardStreams& streams, std::vector<std::string> command) {
  start(std::move(command), &streams);
}

void ChildProcess::start(std::vector<std::string> command, const OnStandardStreams* streams) {
  const std::string program = command.at(0);
  std::array<int, 2> sockets{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) != 0) {
    throw Failure("cannot start {}: {}", program, system_error_text());
  }
  channel_.emplace(FileDescriptor(sockets[0]));
  const FileDescriptor child_end(sockets[1]);
  if (const int error =
          spawn(id_, std::move(command), child_end.get(), log_.path(), scratch_.path(), streams);
      error != 0) {
    throw Failure("cannot start {}: {}", program, std::generic_category().message(error));
  }
  replace_child(0, id_, tidies_up_);
}

ChildProcess::~ChildProcess() { reap(); }

void ChildProcess::suspend() const {
  if (id_ == 0) return;
  kill(id_, SIGSTOP);
  // WNOWAIT leaves the status of a child that died instead for `reap`.
  siginfo_t change{};
  waitid(P_PID, id_, &change, WSTOPPED | WEXITED | WNOWAIT);
}

void ChildProcess::resume() const {
  if (id_ != 0) kill(id_, SIGCONT);
}

std::optional<int> ChildProcess::await_exit(Duration timeout) const {
  Clock& clock = system_clock();
  for (const Duration end = clock.now() + timeout; id_ != 0 && clock.now() < end;) {
    siginfo_t change{};
    waitid(P_PID, id_, &change, WEXITED | WNOWAIT | WNOHANG);
    if (change.si_pid != 0)
      return change.si_code == CLD_EXITED ? std::optional(change.si_status) : std::nullopt;
    clock.sleep_until(clock.now() + std::chrono::milliseconds(2));
  }
  return std::nullopt;
}

std::string ChildProcess::reap() {
  if (id_ == 0) return "has ended";
  replace_child(id_, 0, tidies_up_);
  return describe_ending(kill_and_reap(std::exchange(id_, 0), tidies_up_));
}

std::string ChildProcess::last_log_line() const {
  return split(trimmed(log()), '\n').back().substr(0, 300);
}

void ChildProcess::clear_log() const { std::filesystem::resize_file(log_.path(), 0); }

std::optional<Channel> connect_to_parent() {
  prepare_to_be_lost();
  // The parent may have died before the line above; then it is no longer our parent.
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(channel_descriptor, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
      peer.pid != getppid()) {
    return std::nullopt;
  }
  fcntl(channel_descriptor, F_SETFD, FD_CLOEXEC);
  return Channel(FileDescriptor(channel_descriptor));
}

void defer_ending() {
  const sigset_t signals = ending_signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
}

void await_ending() {
  const sigset_t signals = ending_signals();
  int received = 0;
  sigwait(&signals, &received);
}

void end_process_group() {
  kill(-getpid(), SIGKILL);
  _exit(0);
}

void end_process_group_with_parent() {
  std::signal(SIGTERM, [](int /*signal_number*/) { end_process_group(); });
  prctl(PR_SET_PDEATHSIG, SIGTERM);
}

std::optional<std::string> probe_for_crash(const std::function<void()>& work) {
  if (is_probed) return std::nullopt;
  const pid_t child = fork();
  if (child < 0) throw Failure("cannot start a process: {}", system_error_text());
  if (child == 0) {
    prepare_to_be_lost();
    close(STDERR_FILENO);
    is_probed = true;
    try {
      work();
    } catch (...) {  // The real attempt will throw it again.
    }
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return status == 0 ? std::nullopt : std::optional(describe_ending(status));
}

void probe_as_a_whole(const std::function<void()>& work) {
  const bool before = std::exchange(is_probed, !probe_for_crash(work));
  try {
    work();
  } catch (...) {
    is_probed = before;
    throw;
  }
  is_probed = before;
}

void end_children_on_interrupt() {
  std::signal(SIGINT, on_interrupt);
  std::signal(SIGTERM, on_interrupt);
  // These stay ignored if they were, as under nohup.
  for (const int number : {SIGHUP, SIGPIPE}) {
    if (std::signal(number, on_interrupt) == SIG_IGN) std::signal(number, SIG_IGN);
  }
  // Unlike ignoring it, a handler is not passed on to a runtime, which may not check its writes.
  std::signal(SIGXFSZ, [](int /*signal_number*/) {});
  // An ignored SIGCHLD, if inherited, would discard the status of a child that crashed.
  std::signal(SIGCHLD, SIG_DFL);
}

}  // namespace infermeter
