#include <numeric>

#include "base/error.hpp"
#include "base/system/cores.hpp"
#include "executors/fleet/fleet_queue.hpp"
#include "executors/transports.hpp"

namespace infermeter {
namespace {

// Those that a job would have, and so what `--threads all` means.
std::size_t count_cores(const fleet::Announcement& agent,
                        const std::optional<std::string>& affinity) {
  if (!affinity) return agent.platform.affinity.size();
  if (affinity != "big" && affinity != "little") return parse_cores(*affinity).size();
  if (agent.cores_by_size.empty())
    throw BadInput("--affinity: {} has no big and little cores", agent.name);
  return agent.cores_by_size.at(*affinity);
}

class FleetExecutor final : public Executor {
 public:
  FleetExecutor(Target fleet, const Access& access)
      // Long enough for a server to restart.
      : fleet_(std::move(fleet)),
        timeout_(std::max<Duration>(access.timeout, std::chrono::seconds(15))),
        cache_bytes_(access.cache_bytes) {}

  // Only what all of the key's devices share, so that a point is the same whichever are there.
  Platform platform(const std::string& /*sysfs*/,
                    const std::optional<std::string>& affinity) override {
    const fleet::Announcement& agent = queue().agents()[0];
    const Platform& first = agent.platform;
    Platform shared{.host = fleet_.key + (affinity ? " on cores " + *affinity : ""),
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
    return queue().agents()[0].sensors;
  }

  std::vector<RuntimeStatus> runtimes() override { return queue().agents()[0].runtimes; }

  Installation installation(const Point& point, const Method& /*method*/) override {
    if (point.runtime_path) return {};
    const auto version_on = [&](const fleet::Announcement& agent) {
      const auto status = std::ranges::find(agent.runtimes, point.runtime, &RuntimeStatus::name);
      return status == agent.runtimes.end() ? std::nullopt : status->version;
    };
    const auto& agents = queue().agents();
    const std::optional<std::string> version = version_on(agents[0]);
    for (const fleet::Announcement& agent : agents) {
      if (version_on(agent) == version) continue;
      throw Failure("the devices of key {} differ in {}: {} has {}, and {} has {}", fleet_.key,
                    point.runtime, agents[0].name, version.value_or("none"), agent.name,
                    version_on(agent).value_or("none"));
    }
    return version ? Installation{RuntimeBuild{*version}} : Installation{};
  }

  bool has_queue() const override { return true; }

  std::int64_t submit(const std::string& ticket, const std::function<Job()>& make,
                      const Collector& collector) override {
    return queue().submit(ticket, make, collector);
  }

  void collect() override { queue().collect(); }

 private:
  FleetQueue& queue() { return queue_ ? *queue_ : queue_.emplace(fleet_, timeout_, cache_bytes_); }

  Target fleet_;
  Duration timeout_;
  std::optional<std::int64_t> cache_bytes_;
  std::optional<FleetQueue> queue_;
};

}  // namespace

std::unique_ptr<Executor> open_fleet_executor(const Target& fleet, const Access& access) {
  return std::make_unique<FleetExecutor>(fleet, access);
}

}  // namespace infermeter
