#include "remote/fleet/agent.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <mutex>
#include <thread>

#include "base/digest.hpp"
#include "base/system/child_process.hpp"
#include "base/text.hpp"
#include "remote/fleet/server.hpp"
#include "remote/link.hpp"
#include "remote/service.hpp"
#include "sensors/platform_probe.hpp"

namespace infermeter::fleet {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t most_tries = 3;
constexpr Duration server_timeout = 10min;
// The device's program may wait that long for a file's next chunk.
constexpr Duration device_timeout = server_timeout + 1min;

class DeviceProcess {
 public:
  // Throws Failure, DeviceError or BadInput.
  template <typename Work>
  auto use(Work work) try {
    process_.clear_log();
    if (!link_) link_.emplace(process_.channel(), device_timeout);
    return work(*link_);
  } catch (const ChannelClosed&) {
    const std::string ending = process_.reap();
    throw Crashed("crashed: the device's program {} {}", ending, process_.last_log_line());
  } catch (const ChannelTimeout&) {
    throw Crashed("timed out: the device's program stopped answering");
  }

  bool answers() try {
    use([](remote::Link& link) { link.call("ping", nullptr); });
    return true;
  } catch (const Failure&) {
    return false;
  }

  class Crashed : public Failure {
   public:
    using Failure::Failure;
  };

 private:
  ChildProcess process_{install_root() / "bin" / "infermeter-device", {}, /*tidies_up=*/true};
  std::optional<remote::Link> link_;
};

// Boards fresh from one image share their host's name, and one machine may have several agents.
std::string distinct_name(const std::string& host, FileDescriptor& slot) {
  std::string facts = cache_folder() / "agents";
  make_private_folder(facts);
  for (int number = 0; slot.get() < 0 || flock(slot.get(), LOCK_EX | LOCK_NB) != 0; ++number) {
    const std::filesystem::path file = cache_folder() / "agents" / std::to_string(number);
    slot = FileDescriptor(open(file.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0644));
    if (slot.get() < 0) throw Failure("cannot write {}: {}", file.string(), system_error_text());
    facts = file;
  }
  for (const auto& interface : entries_of("/sys/class/net")) {
    if (exists(interface / "device")) facts += read_text(interface / "address");
  }
  return host + "-" + digest_of({facts, read_text("/etc/machine-id")}).substr(0, 6);
}

std::map<std::string, int> count_cores_by_size(const std::string& sysfs) try {
  return {{"big", static_cast<int>(cores_named("big", sysfs).size())},
          {"little", static_cast<int>(cores_named("little", sysfs).size())}};
} catch (const BadInput&) {
  return {};  // They are all alike.
}

class Agent {
 public:
  Agent(AgentSettings settings, Log log)
      : key_(std::move(settings.key)),
        rules_(std::move(settings.rules)),
        log_(std::move(log)),
        server_(settings.server, server_timeout, log_) {
    DeviceProcess().use([&](remote::Link& link) {
      self_.platform = link.call("platform", {{"sysfs", rules_.sysfs}, {"affinity", nullptr}});
      link.call("runtimes", nullptr).get_to(self_.runtimes);
      link.call("sensors", {{"sysfs", rules_.sysfs}, {"meter", rules_.meter}})
          .get_to(self_.sensors);
    });
    for (SensorStatus& sensor : self_.sensors) {
      if (sensor.name == remote::owners_meter_name && sensor.reason)
        log_(*std::exchange(sensor.reason, remote::owners_meter_failure));
    }
    self_.cores_by_size = count_cores_by_size(rules_.sysfs.value_or("/sys"));
    if (rules_.name.empty()) rules_.name = distinct_name(self_.platform.host, slot_);
    self_.name = rules_.name;
    self_.key = key_;
    self_.version = remote::link_version();
    self_.allowed = rules_.allowed;
  }

  [[noreturn]] void run() {
    server_.enrol(self_);
    std::thread([this] { show_life(); }).detach();
    log_(fmt::format("{} takes the jobs of key {} from {}", rules_.name, key_, server_.address()));
    while (true) {
      try {
        if (std::optional<Delivery> job = server_.take(key_, 5s))
          work_on(*job);
        else
          device_.reset();
      } catch (const std::exception& error) {
        device_.reset();
        hold(std::nullopt);
        log_(error.what());
        std::this_thread::sleep_for(2s);
      }
    }
  }

 private:
  [[noreturn]] void show_life() {
    for (int beat = 0;; ++beat) {
      std::this_thread::sleep_for(500ms);
      const std::scoped_lock turn(mutex_);
      if (held_) server_.keep(*held_);
      if (!held_ && beat % 5 == 0) refresh_platform();
      const std::optional<std::string> ticket = held_ ? std::optional(held_->ticket) : std::nullopt;
      if (std::exchange(self_.ticket, ticket) != ticket || beat % 5 == 0) server_.announce(self_);
    }
  }

  // A sweep must not resume across a new governor or clock limit. While the machine is measuring,
  // its clocks may be pinned, so the last answer stands.
  void refresh_platform() try {
    const remote::DeviceLock idle([] { throw Failure("the machine is in use"); });
    self_.platform = probe_platform(rules_.sysfs.value_or("/sys"));
  } catch (const std::exception&) {
  }

  void hold(std::optional<Delivery> job) {
    const std::scoped_lock turn(mutex_);
    held_ = std::move(job);
  }

  void work_on(const Delivery& job) {
    hold(job);
    const Duration start = system_clock().now();
    // An earlier agent may have been cut off just after it handed in.
    if (!server_.is_finished(key_, job)) {
      const Outcome outcome = outcome_of(job, system_clock().now() - start);
      require_known(job);
      server_.hand_in(key_, job, outcome);
      log_(fmt::format("job {}: {}", job.ticket, outcome.error.value_or("done")));
    }
    hold(std::nullopt);
    server_.release(job);
  }

  // A client that still waits for the job posts it again.
  void require_known(const Delivery& job) {
    if (server_.store_id() != job.store_id)
      throw Failure("job {}: given up, since the server has lost its store", job.ticket);
  }

  Outcome outcome_of(const Delivery& job, Duration round_trip) {
    if (job.tries > most_tries) {
      return {.error = fmt::format(
                  "lost the agent: it died or was cut off during each of {} tries of this job",
                  most_tries),
              .is_its_own_fault = true};
    }
    Outcome outcome;
    const remote::LinkListener listener{
        .send_chunks =
            [&](const remote::CarriedFile& file, const remote::LinkListener::ChunkSink& send) {
              server_.download(file, send);
            },
        .on_evidence =
            [&](std::size_t subject, Evidence evidence) {
              outcome.evidence.emplace_back(subject, std::move(evidence));
            },
        .on_alive = [&] { require_known(job); },
        .on_note = log_};
    try {
      const std::string shipment = server_.shipment_of(job);
      if (!device_ || !device_->answers()) device_.emplace();
      device_->use(
          [&](remote::Link& link) { link.run_job(shipment, rules_, round_trip, listener); });
    } catch (const Failure& failure) {
      device_.reset();
      outcome.error = contains(failure.what(), rules_.name)
                          ? failure.what()
                          : fmt::format("{} (agent {})", failure.what(), rules_.name);
      outcome.is_its_own_fault = dynamic_cast<const DeviceProcess::Crashed*>(&failure) != nullptr;
      if (const auto* lost = dynamic_cast<const FileLost*>(&failure))
        outcome.lost_file = lost->digest;
    }
    return outcome;
  }

  std::string key_;
  remote::Rules rules_;
  Log log_;
  Server server_;
  FileDescriptor slot_;
  // It stays while jobs follow each other, which spares each of them its start.
  std::optional<DeviceProcess> device_;
  std::mutex mutex_;  // It guards the two members below.
  Announcement self_;
  std::optional<Delivery> held_;
};

}  // namespace

void run_agent(AgentSettings settings, const Log& log) {
  // A server that is wrongly set up should be reported now, not after the usual timeout.
  Server(settings.server, 10s).open_queue(settings.key);
  Agent(std::move(settings), log).run();
}

}  // namespace infermeter::fleet
