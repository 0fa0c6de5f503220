#include <set>
#include <span>
#include <thread>

#include <unistd.h>

#include "base/json.hpp"
#include "base/machine/target.hpp"
#include "base/system/child_process.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "executors/executor.hpp"
#include "executors/ssh/board_install.hpp"
#include "executors/transports.hpp"
#include "remote/link.hpp"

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

// ssh exits with 255 if it fails itself, and otherwise with the status of the command.
bool ssh_itself_failed(const std::optional<int>& status) { return status.value_or(255) == 255; }

// The board, the line to it or its program went away in the middle of a call.
class BoardLost : public Failure {
 public:
  using Failure::Failure;
};

// The system's ssh, with infermeter-device at its other end.
class SshConnection {
 public:
  // Uploads what the board lacks. Throws Failure.
  SshConnection(const Target& board, const Access& access)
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

  // Throws BoardLost, or what the device answers. After either, make a new connection.
  void use(const std::function<void(remote::Link&)>& work) try {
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

 private:
  std::string name_;
  Duration timeout_;
  ChildProcess ssh_;
  std::optional<remote::Link> link_;
};

class SshExecutor final : public Executor {
 public:
  SshExecutor(Target board, Access access) : board_(std::move(board)), access_(std::move(access)) {}

  Platform platform(const std::string& sysfs, const std::optional<std::string>& affinity) override {
    return platform_ = ask("platform", {{"sysfs", sysfs}, {"affinity", affinity}});
  }

  std::vector<SensorStatus> sensors(const std::string& sysfs,
                                    const std::optional<std::string>& meter) override {
    return ask("sensors", {{"sysfs", sysfs}, {"meter", meter}});
  }

  std::vector<RuntimeStatus> runtimes() override { return ask("runtimes", nullptr); }

  Installation installation(const Point& point, const Method& method) override {
    Installation found = ask("installation", {{"point", point}, {"method", method}});
    // The folder of an uploaded runtime changes with our own programs, and the point does not.
    if (found.runtime && contains(found.runtime->library, "/lib/infermeter/python/"))
      found.runtime->library.erase(0, found.runtime->library.rfind("/site-packages/"));
    return found;
  }

  std::int64_t submit(const std::string& /*ticket*/, const std::function<Job()>& make,
                      const Collector& collector) override {
    const Job job = make();
    job.visits ? visit_in_parts(job, collector) : run(job, collector);
    collector.on_end({});
    return 0;
  }

 private:
  std::int64_t cache_bytes() const {
    return access_.cache_bytes.value_or(remote::default_cache_bytes);
  }

  void visit_in_parts(Job job, const JobListener& listener) {
    const std::vector<Subject> subjects = std::exchange(job.subjects, {});
    for (std::size_t first = 0; first < subjects.size();) {
      job.subjects = fitting_the_cache(std::span(subjects).subspan(first), job.visits);
      first += visit(job, {[&](std::size_t subject, Evidence evidence) {
                       listener.on_evidence(first + subject, std::move(evidence));
                     }});
    }
  }

  // The first subject, and as many of the next as the board can hold with it.
  std::vector<Subject> fitting_the_cache(std::span<const Subject> subjects,
                                         const std::optional<VisitPlan>& visits) const {
    std::vector<Subject> fitting;
    std::set<std::string> digests;
    std::int64_t bytes = 0;
    for (const Subject& subject : subjects) {
      const remote::PackedJob alone({.subjects = {subject}, .visits = visits}, std::nullopt);
      for (const auto& [digest, source] : alone.sources) {
        if (digests.insert(digest).second) bytes += source.file.size;
      }
      if (bytes > cache_bytes() && !fitting.empty()) break;
      fitting.push_back(subject);
    }
    return fitting;
  }

  // Gives the number of subjects that have evidence. Losing the board costs the one that it was on.
  std::size_t visit(const Job& job, const JobListener& listener) {
    std::size_t visited = 0;
    try {
      run(job, {[&](std::size_t subject, Evidence evidence) {
            listener.on_evidence(subject, std::move(evidence));
            visited = subject + 1;
          }});
      return job.subjects.size();
    } catch (const BoardLost& lost) {
      if (visited == job.subjects.size()) return visited;
      Evidence evidence = failed_visit(job.subjects[visited], job.method, platform_, lost.what());
      listener.on_evidence(visited, std::move(evidence));
      return visited + 1;
    }
  }

  void run(const Job& job, const JobListener& listener) {
    const remote::PackedJob packed(job, cache_bytes());
    const auto send_chunks = [&](const remote::CarriedFile& file,
                                 const remote::LinkListener::ChunkSink& send) {
      for (std::int64_t i = 0; i < file.chunks(); ++i)
        send(remote::read_chunk(packed.sources.at(file.digest).path, i));
    };
    // Everything is allowed, since the SSH user could do all of it in a shell.
    const remote::Rules rules{board_.address(), remote::known_allowances(), cache_bytes()};
    use([&](remote::Link& link) {
      link.run_job(packed.shipment, rules, round_trip_,
                   {send_chunks, listener.on_evidence, listener.on_progress});
    });
  }

  Json ask(const std::string& call, const Json& argument) {
    Json result;
    use([&](remote::Link& link) { result = link.call(call, argument); });
    return result;
  }

  void use(const std::function<void(remote::Link&)>& work) try {
    connect();
    connection_->use(work);
  } catch (...) {
    connection_.reset();
    throw;
  }

  // A board that was there before gets the time to come back, as from a reboot, but only once.
  void connect() {
    const Duration end =
        system_clock().now() + (std::exchange(was_reached_, false) ? access_.timeout : Duration{});
    while (!was_reached_) {
      const bool is_new = !connection_;
      try {
        if (is_new) connection_.emplace(board_, access_);
        const Duration start = system_clock().now();
        connection_->use([](remote::Link& link) { link.call("ping", nullptr); });
        round_trip_ = system_clock().now() - start;
        was_reached_ = true;
      } catch (const Failure& failure) {
        connection_.reset();
        if (is_new && system_clock().now() >= end) throw Failure("{}", failure.what());
        if (is_new) std::this_thread::sleep_for(std::chrono::seconds(1));
      }
    }
  }

  Target board_;
  Access access_;
  Platform platform_;
  std::optional<SshConnection> connection_;
  bool was_reached_ = false;
  Duration round_trip_{};
};

}  // namespace

std::unique_ptr<Executor> open_ssh_executor(const Target& board, const Access& access) {
  return std::make_unique<SshExecutor>(board, access);
}

}  // namespace infermeter
