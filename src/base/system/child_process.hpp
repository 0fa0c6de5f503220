#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/system/channel.hpp"
#include "base/system/files.hpp"

namespace infermeter {

// A child has its own process group and a channel. What it prints goes to a log, so it cannot
// disturb the channel. It is killed when this object, or the thread that made it, ends.
class ChildProcess {
 public:
  // The program must begin by calling `connect_to_parent`. A bare name is looked for on the PATH.
  // One that `tidies_up` gets SIGTERM instead of SIGKILL, and is waited for.
  explicit ChildProcess(const std::filesystem::path& program,
                        std::vector<std::string> arguments = {}, bool tidies_up = false);
  // Starts any program, such as ssh, with the channel as its standard input and output. It stays in
  // our process group, so that it can ask on the terminal, and must end when its input does.
  struct OnStandardStreams {
    std::filesystem::path output;  // If this is given, the standard output goes to that file.
  };
  ChildProcess(const OnStandardStreams& streams, std::vector<std::string> command);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  Channel& channel() { return *channel_; }
  pid_t id() const { return id_; }

  // Returns once every thread has stopped.
  void suspend() const;
  void resume() const;

  // Returns the child's exit status if it exits within that time.
  std::optional<int> await_exit(Duration timeout) const;
  // Ends the child, and says how it had ended or was ending, as "was killed by SIGSEGV".
  std::string reap();
  // These return all, or the last line, of what was printed since `clear_log`.
  std::string log() const { return read_text(log_.path()); }
  std::string last_log_line() const;
  void clear_log() const;

 private:
  void start(std::vector<std::string> command, const OnStandardStreams* streams);

  MemoryFile log_;
  TemporaryPath scratch_;  // The child's temporary folders lie here.
  std::optional<Channel> channel_;
  pid_t id_ = 0;
  bool tidies_up_ = false;
};

// A child calls this first. It returns nothing unless the process was started as a ChildProcess.
std::optional<Channel> connect_to_parent();

// A child that tidies up calls this. From then on, only `await_ending` notices that the child is to
// end, or that its parent has.
void defer_ending();
void await_ending();

// These two let a child take its own children with it when it ends.
[[noreturn]] void end_process_group();
void end_process_group_with_parent();

// Tries `work` in a copy of this process. If that crashes, says how, as "was killed by signal 11".
std::optional<std::string> probe_for_crash(const std::function<void()>& work);
// Probes all of `work` for a crash, then does it. If that passes, probes within it are skipped.
void probe_as_a_whole(const std::function<void()>& work);

// On SIGINT, SIGTERM, SIGHUP and SIGPIPE, children are killed and reaped, and temporary paths
// removed, before this process ends. A write past `ulimit -f` fails instead of ending it.
void end_children_on_interrupt();

}  // namespace infermeter
