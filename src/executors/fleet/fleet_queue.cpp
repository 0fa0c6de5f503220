#include "executors/fleet/fleet_queue.hpp"

#include "base/text.hpp"
#include "base/units.hpp"
#include "passes/summary.hpp"
#include "remote/link.hpp"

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

// With what a job's own --affinity and --pin-clocks may change.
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

}  // namespace

FleetQueue::FleetQueue(const Target& fleet, Duration timeout,
                       std::optional<std::int64_t> cache_bytes)
    : server_(fleet, timeout),
      key_(fleet.key),
      timeout_(timeout),
      cache_bytes_(cache_bytes),
      agents_(agents_of_key()),
      last_check_(system_clock().now()),
      last_agent_seen_(last_check_) {
  // After a restart of the server they need a moment to announce themselves.
  for (int tries = 0; agents_.empty() && tries < 12; ++tries) {
    system_clock().sleep_until(system_clock().now() + std::chrono::milliseconds(250));
    agents_ = agents_of_key();
  }
  if (agents_.empty()) {
    std::set<std::string> keys;
    for (const Announcement& agent : server_.agents()) keys.insert(agent.key);
    throw Failure("the fleet at {} has no agent of key '{}'; its keys are: {}", server_.address(),
                  key_, keys.empty() ? "none" : join({keys.begin(), keys.end()}));
  }
  require_one_kind(agents_);
  found_there_ = server_.queued(key_);
  found_there_.merge(server_.finished(key_));
}

std::vector<Announcement> FleetQueue::agents_of_key() const {
  std::vector<Announcement> agents = server_.agents();
  std::erase_if(agents, [&](const Announcement& agent) { return agent.key != key_; });
  return agents;
}

std::int64_t FleetQueue::submit(const std::string& ticket, const std::function<Job()>& make,
                                const Collector& collector) {
  const std::string store_id = server_.store_id();
  if (found_there_.erase(ticket) > 0) {
    awaited_[ticket] = {collector, store_id};
    return 0;
  }
  const Job job = make();
  const remote::PackedJob packed(job, cache_bytes_);
  const Duration start = system_clock().now();
  const std::int64_t bytes = upload(packed);
  awaited_[ticket] = {collector, store_id, bytes > 0 ? to_ms(system_clock().now() - start) : 0};
  server_.post(key_, ticket, packed.shipment);
  return bytes + std::ssize(packed.shipment);
}

// Gives the number of bytes that the server lacked.
std::int64_t FleetQueue::upload(const remote::PackedJob& packed) {
  std::int64_t bytes = 0;
  for (const auto& [digest, source] : packed.sources) {
    if (!is_on_server_.contains(digest)) is_on_server_[digest] = server_.has_file(source.file);
    if (is_on_server_[digest]) continue;
    server_.upload(source.file,
                   [&path = source.path](std::int64_t i) { return remote::read_chunk(path, i); });
    is_on_server_[digest] = true;
    bytes += source.file.size;
  }
  return bytes;
}

// A server without room for a job's files would drop them every time.
bool FleetQueue::can_send_again(const std::string& ticket, const fleet::Outcome& outcome) {
  constexpr int most_losses = 2;
  if (!outcome.lost_file) return false;
  // The job's other files may be gone too.
  std::erase_if(is_on_server_, [](const auto& known) { return known.second; });
  is_on_server_[*outcome.lost_file] = false;
  return ++losses_[ticket] <= most_losses;
}

void FleetQueue::collect() {
  if (awaited_.empty()) return;
  for (const std::string& ticket : server_.finished(key_)) {
    if (!awaited_.contains(ticket)) continue;
    if (auto outcome = server_.outcome(key_, ticket)) hand_over(ticket, std::move(*outcome));
  }
  if (system_clock().now() - last_check_ > std::chrono::seconds(2)) check_on_the_rest();
}

void FleetQueue::hand_over(const std::string& ticket, fleet::Outcome outcome) {
  last_agent_seen_ = system_clock().now();
  const Awaited job = awaited_.extract(ticket).mapped();
  if (outcome.error && !outcome.is_its_own_fault) {
    server_.forget(key_, ticket);
    // An earlier client's refusal may have been mended since, so that job is posted again.
    const bool is_inherited = !job.upload_ms;
    if (can_send_again(ticket, outcome) || is_inherited)
      return job.collector.on_end({.has_vanished = true});
    for (const auto& [other, awaited] : std::exchange(awaited_, {})) server_.withdraw(key_, other);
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
  server_.forget(key_, ticket);
}

void FleetQueue::check_on_the_rest() {
  // In this order, since a job has its outcome before it leaves the queue.
  std::set<std::string> known = server_.queued(key_);
  const std::set<std::string> stranded = withdraw_stranded(known);
  known.merge(server_.finished(key_));
  for (auto next = awaited_.begin(); next != awaited_.end();) {
    const std::string ticket = (next++)->first;
    if (known.contains(ticket)) continue;
    const Awaited job = awaited_.extract(ticket).mapped();
    const bool is_lost = job.store_id != server_.store_id();
    if (is_lost) is_on_server_.clear();
    job.collector.on_end(
        {.has_vanished = true, .was_withdrawn = !is_lost && !stranded.contains(ticket)});
  }
  last_check_ = system_clock().now();
  if (server_.has_agents(key_)) last_agent_seen_ = last_check_;
  if (!awaited_.empty() && last_check_ - last_agent_seen_ > timeout_) {
    throw Failure("lost the agents: key {} has had none for {}, and its jobs stay in the queue",
                  key_, format_duration(timeout_));
  }
}

// A server that crashes may keep a job's acknowledgement and lose its removal. It then never hands
// that job out. Its counts lag a little, so only a job that looks so twice in a row is taken out.
std::set<std::string> FleetQueue::withdraw_stranded(std::set<std::string>& queued) {
  std::set<std::string> stranded;
  const std::set<std::string> before =
      std::exchange(undelivered_, server_.is_drained(key_) ? queued : std::set<std::string>{});
  for (const std::string& ticket : before) {
    if (!awaited_.contains(ticket) || undelivered_.erase(ticket) == 0) continue;
    server_.withdraw(key_, ticket);
    stranded.insert(queued.extract(ticket));
  }
  return stranded;
}

// An agent that joined later was not checked, and an accelerator is known only once it has run.
std::optional<std::string> FleetQueue::why_a_stranger(const Record& record) {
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

}  // namespace infermeter
