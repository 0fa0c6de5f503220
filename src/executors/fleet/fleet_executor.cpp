#include <numeric>

#include "base/error.hpp"
#include "base/system/cores.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "executors/executor.hpp"
#include "executors/transports.hpp"
#include "passes/summary.hpp"
#include "remote/fleet/server.hpp"
#include "remote/link.hpp"
#include "remote/shipment.hpp"

namespace infermeter {
namespace {

using fleet::Announcement;

std::string each_with_value(const std::map<std::string, std::string>& settings) {
  std::string text;
  for (const auto& [name, value] : settings) text += fmt::format(", {}={}", name, value);
  return text;
}

std::string kind_of(const Platform& platform) {
  return fmt::format("{} ({}, {} cores{}{}{})", platform.cpu, platform.architecture, platform.cores,
                     platform.cpu_quota ? fmt::format(", a quota of {}", *platform.cpu_quota) : "",
                     platform.power_mode ? ", power mode " + *platform.power_mode : "",
                     each_with_value(platform.variables));
}

// Adds to the kind what a job's own --affinity and --pin-clocks may change.
std::string setup_of(const Announcement& agent) {
  const Platform& platform = agent.platform;
  return fmt::format("{} with {} usable{}{}", kind_of(platform), platform.affinity.size(),
                     platform.governor ? ", governor " + *platform.governor : "",
                     each_with_value(platform.clock_limits));
}

void require_one_kind(const std::vector<Announcement>& agents) {
  for (const Announcement& agent : agents) {
    if (agent.version != remote::link_version()) {
      throw Failure(
          "agent {} has infermeter {}, and this one is {}: use one release on all of a key",
          agent.name, agent.version, remote::link_version());
    }
    if (setup_of(agent) != setup_of(agents[0])) {
      throw Failure(
          "the devices of key {} differ: {} has {}, and {} has {}; give each kind a key of its own",
          agent.key, agents[0].name, setup_of(agents[0]), agent.name, setup_of(agent));
    }
  }
}

// Counts the cores that a job would have, which is what `--threads all` means.
std::size_t count_cores(const Announcement& agent, const std::optional<std::string>& affinity) {
  if (!affinity) return agent.platform.affinity.size();
  if (affinity != "big" && affinity != "little") return parse_cores(*affinity).size();
  if (agent.cores_by_size.empty())
    throw BadInput("--affinity: {} has no big and little cores", agent.name);
  return agent.cores_by_size.at(*affinity);
}

// This is the client's end of one key's queue.
class FleetExecutor final : public Executor {
 public:
  // The server, or all of the key's agents, may be away for long enough to restart.
  FleetExecutor(Target fleet, const Access& access)
      : fleet_(std::move(fleet)),
        timeout_(std::max<Duration>(access.timeout, std::chrono::seconds(15))),
        cache_bytes_(access.cache_bytes) {}

  // Only what all of the key's devices share, so that a point is the same whichever are there.
  Platform platform(const std::string& /*sysfs*/,
                    const std::optional<std::string>& affinity) override {
    const Announcement& agent = agents()[0];
    const Platform& first = agent.platform;
    Platform shared{.host = key_ + (affinity ? " on cores " + *affinity : ""),
                    .cpu = first.cpu,
                    .architecture = first.architecture,
                    .cores = first.cores,
                    .affinity = std::vector<int>(count_cores(agent, affinity)),
                    .governor = first.governor,
                    .power_mode = first.power_mode,
                    .cpu_quota = first.cpu_quota,
                    .clock_limits = first.clock_limits,
                    .variables = first.variables};
    std::iota(shared.affinity.begin(), shared.affinity.end(), 0);
    return shared;
  }

  std::vector<SensorStatus> sensors(const std::string& /*sysfs*/,
                                    const std::optional<std::string>& meter) override {
    if (meter) throw BadInput("an agent tries only the --meter that its owner gave it");
    return agents()[0].sensors;
  }

  std::vector<RuntimeStatus> runtimes() override { return agents()[0].runtimes; }

  Installation installation(const Point& point, const Method& /*method*/) override {
    if (point.runtime_path) return {};
    const auto version_on = [&](const Announcement& agent) {
      const auto status = std::ranges::find(agent.runtimes, point.runtime, &RuntimeStatus::name);
      return status == agent.runtimes.end() ? std::nullopt : status->version;
    };
    const std::optional<std::string> version = version_on(agents()[0]);
    for (const Announcement& agent : agents()) {
      if (version_on(agent) == version) continue;
      throw Failure("the devices of key {} differ in {}: {} has {}, and {} has {}", key_,
                    point.runtime, agents()[0].name, version.value_or("none"), agent.name,
                    version_on(agent).value_or("none"));
    }
    return version ? Installation{RuntimeBuild{*version}} : Installation{};
  }

  bool has_queue() const override { return true; }

  std::int64_t submit(const std::string& ticket, const std::function<Job()>& make,
                      const Collector& collector) override {
    connect();
    const std::string store_id = server_->store_id();
    if (found_there_.erase(ticket) > 0) {
      awaited_[ticket] = {collector, store_id};
      return 0;
    }
    const Job job = make();
    const remote::PackedJob packed(job, cache_bytes_);
    const Duration start = system_clock().now();
    const std::int64_t bytes = upload(packed);
    awaited_[ticket] = {collector, store_id, bytes > 0 ? to_ms(system_clock().now() - start) : 0};
    server_->post(key_, ticket, packed.shipment);
    return bytes + std::ssize(packed.shipment);
  }

  void collect() override {
    if (awaited_.empty()) return;
    for (const std::string& ticket : server_->finished(key_)) {
      if (!awaited_.contains(ticket)) continue;
      if (auto outcome = server_->outcome(key_, ticket)) hand_over(ticket, std::move(*outcome));
    }
    if (system_clock().now() - last_check_ > std::chrono::seconds(2)) check_on_the_rest();
  }

 private:
  // Throws Failure unless the key has agents, all of one kind and of this release.
  void connect() {
    if (!agents_.empty()) return;
    server_.emplace(fleet_, timeout_);
    std::vector<Announcement> found = agents_of_key();
    last_check_ = last_agent_seen_ = system_clock().now();
    // After a restart of the server they need a moment to announce themselves.
    for (int tries = 0; found.empty() && tries < 12; ++tries) {
      system_clock().sleep_until(system_clock().now() + std::chrono::milliseconds(250));
      found = agents_of_key();
    }
    if (found.empty()) {
      std::set<std::string> keys;
      for (const Announcement& agent : server_->agents()) keys.insert(agent.key);
      throw Failure("the fleet at {} has no agent of key '{}'; its keys are: {}",
                    server_->address(), key_,
                    keys.empty() ? "none" : join({keys.begin(), keys.end()}));
    }
    require_one_kind(found);
    found_there_ = server_->queued(key_);
    found_there_.merge(server_->finished(key_));
    agents_ = std::move(found);
  }

  // Returns the agents that were there at the start.
  const std::vector<Announcement>& agents() {
    connect();
    return agents_;
  }

  std::vector<Announcement> agents_of_key() const {
    std::vector<Announcement> agents = server_->agents();
    std::erase_if(agents, [&](const Announcement& agent) { return agent.key != key_; });
    return agents;
  }

  // Gives the number of bytes that the server lacked.
  std::int64_t upload(const remote::PackedJob& packed) {
    std::int64_t bytes = 0;
    for (const auto& [digest, source] : packed.sources) {
      if (!is_on_server_.contains(digest)) is_on_server_[digest] = server_->has_file(source.file);
      if (is_on_server_[digest]) continue;
      server_->upload(source.file, [&path = source.path](std::int64_t i) {
        return remote::read_chunk(path, i);
      });
      is_on_server_[digest] = true;
      bytes += source.file.size;
    }
    return bytes;
  }

  // A server without room for a job's files would drop them every time.
  bool can_send_again(const std::string& ticket, const fleet::Outcome& outcome) {
    constexpr int most_losses = 2;
    if (!outcome.lost_file) return false;
    // The job's other files may be gone too.
    std::erase_if(is_on_server_, [](const auto& known) { return known.second; });
    is_on_server_[*outcome.lost_file] = false;
    return ++losses_[ticket] <= most_losses;
  }

  void hand_over(const std::string& ticket, fleet::Outcome outcome) {
    last_agent_seen_ = system_clock().now();
    const Awaited job = awaited_.extract(ticket).mapped();
    if (outcome.error && !outcome.is_its_own_fault) {
      server_->forget(key_, ticket);
      // An earlier client's refusal may have been mended since, so that job is posted again.
      const bool is_inherited = !job.upload_ms;
      if (can_send_again(ticket, outcome) || is_inherited)
        return job.collector.on_end({.has_vanished = true});
      for (const auto& [other, awaited] : std::exchange(awaited_, {}))
        server_->withdraw(key_, other);
      throw Failure("{}", one_line(*outcome.error));
    }
    losses_.clear();
    double upload_ms = job.upload_ms.value_or(0);
    for (auto& [subject, evidence] : outcome.evidence) {
      Visit& visit = evidence.visits.back();
      if (visit.remote) visit.remote->upload_ms += std::exchange(upload_ms, 0);
      if (const auto doubt = why_a_stranger(summarise(evidence)))
        visit.warnings.push_back({"other_device", *doubt + " Give it a key of its own."});
      job.collector.on_evidence(subject, std::move(evidence));
    }
    job.collector.on_end({outcome.error});
    server_->forget(key_, ticket);
  }

  void check_on_the_rest() {
    // The queue is read first, since a job has its outcome before it leaves the queue.
    std::set<std::string> known = server_->queued(key_);
    const std::set<std::string> stranded = withdraw_stranded(known);
    known.merge(server_->finished(key_));
    for (auto next = awaited_.begin(); next != awaited_.end();) {
      const std::string ticket = (next++)->first;
      if (known.contains(ticket)) continue;
      const Awaited job = awaited_.extract(ticket).mapped();
      const bool is_lost = job.store_id != server_->store_id();
      if (is_lost) is_on_server_.clear();
      job.collector.on_end(
          {.has_vanished = true, .was_withdrawn = !is_lost && !stranded.contains(ticket)});
    }
    last_check_ = system_clock().now();
    if (server_->has_agents(key_)) last_agent_seen_ = last_check_;
    if (!awaited_.empty() && last_check_ - last_agent_seen_ > timeout_) {
      throw Failure("lost the agents: key {} has had none for {}, and its jobs stay in the queue",
                    key_, format_duration(timeout_));
    }
  }

  // A server that crashes may keep a job's acknowledgement and lose its removal. It then never
  // hands that job out. Its counts lag a little, so only a job that looks so twice in a row is
  // taken out.
  std::set<std::string> withdraw_stranded(std::set<std::string>& queued) {
    std::set<std::string> stranded;
    const std::set<std::string> before =
        std::exchange(undelivered_, server_->is_drained(key_) ? queued : std::set<std::string>{});
    for (const std::string& ticket : before) {
      if (!awaited_.contains(ticket) || undelivered_.erase(ticket) == 0) continue;
      server_->withdraw(key_, ticket);
      stranded.insert(queued.extract(ticket));
    }
    return stranded;
  }

  // An agent that joined later was not checked, and an accelerator is known only once it has run.
  std::optional<std::string> why_a_stranger(const Record& record) {
    if (record.placement && record.placement->device_name) {
      const std::string& name = *record.placement->device_name;
      const std::string& first =
          accelerators_.try_emplace({record.runtime.name, record.requested.device}, name)
              .first->second;
      if (name != first)
        return fmt::format("This device has {}, and another of its key has {}.", name, first);
    }
    const auto& runtimes = agents_[0].runtimes;
    const auto usual = std::ranges::find(runtimes, record.runtime.name, &RuntimeStatus::name);
    const bool has_other_runtime = !record.requested.runtime_path && record.runtime.version &&
                                   usual != runtimes.end() &&
                                   usual->version != record.runtime.version;
    if (!has_other_runtime && kind_of(record.platform) == kind_of(agents_[0].platform))
      return std::nullopt;
    return fmt::format(
        "This device has another CPU, quota, power mode, environment or runtime than {}.",
        agents_[0].name);
  }

  Target fleet_;
  std::string key_ = fleet_.key;
  std::optional<fleet::Server> server_;
  Duration timeout_;
  std::optional<std::int64_t> cache_bytes_;
  std::vector<Announcement> agents_;
  std::set<std::string> found_there_;         // These tickets are older than this client.
  std::map<std::string, bool> is_on_server_;  // The key is a file's digest.
  std::map<std::string, int> losses_;  // This counts lost files by ticket, until a job ends well.
  struct Awaited {
    Collector collector;
    std::string store_id;
    std::optional<double> upload_ms;  // It is absent if an earlier client posted the job.
  };
  std::map<std::string, Awaited> awaited_;
  std::set<std::string> undelivered_;  // These were queued while the queue seemed drained.
  // This has the name of the first accelerator seen, by runtime and device.
  std::map<std::pair<std::string, std::string>, std::string> accelerators_;
  Duration last_check_{};
  Duration last_agent_seen_{};
};

}  // namespace

std::unique_ptr<Executor> open_fleet_executor(const Target& fleet, const Access& access) {
  return std::make_unique<FleetExecutor>(fleet, access);
}

}  // namespace infermeter
