#include "executors/fleet/fleet_executor.hpp"

#include <mutex>
#include <numeric>
#include <random>
#include <thread>

#include "base/error.hpp"
#include "base/system/cores.hpp"
#include "executors/fleet/fleet_queue.hpp"
#include "passes/summary.hpp"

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
    const fleet::Announcement& agent = queue()->agents()[0];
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
    return queue()->agents()[0].sensors;
  }

  std::vector<RuntimeStatus> runtimes() override { return queue()->agents()[0].runtimes; }

  Installation installation(const Point& point, const Method& /*method*/) override {
    if (point.runtime_path) return {};
    const auto version_on = [&](const fleet::Announcement& agent) {
      const auto status = std::ranges::find(agent.runtimes, point.runtime, &RuntimeStatus::name);
      return status == agent.runtimes.end() ? std::nullopt : status->version;
    };
    const auto& agents = queue()->agents();
    const std::optional<std::string> version = version_on(agents[0]);
    for (const fleet::Announcement& agent : agents) {
      if (version_on(agent) == version) continue;
      throw Failure("the devices of key {} differ in {}: {} has {}, and {} has {}", fleet_.key,
                    point.runtime, agents[0].name, version.value_or("none"), agent.name,
                    version_on(agent).value_or("none"));
    }
    return version ? Installation{RuntimeBuild{*version}} : Installation{};
  }

  std::future<std::vector<Record>> submit(Job job, ProgressListener on_progress) override {
    return std::async(
        std::launch::async, [this, job = std::move(job), on_progress = std::move(on_progress)] {
          if (on_progress) on_progress({.pass = "on the fleet"});
          std::vector<Record> records(job.subjects.size());
          try {
            run(job, [&](std::size_t subject, Record record) {
              records.at(subject) = std::move(record);
            });
          } catch (const Failure& failure) {
            return failed_records(job, platform(job.sysfs, job.method.affinity), failure);
          }
          return records;
        });
  }

  std::future<void> submit_visits(Job job, VisitListener on_visit) override {
    return std::async(std::launch::async, [this, job = std::move(job),
                                           on_visit = std::move(on_visit)] { run(job, on_visit); });
  }

  FleetQueue* queue() override {
    if (!queue_) queue_.emplace(fleet_, timeout_, cache_bytes_);
    return &*queue_;
  }

 private:
  void run(const Job& job, const VisitListener& on_record) {
    const std::scoped_lock turn(mutex_);
    std::random_device random;
    const std::string ticket = fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
    JobQueue::Arrival ended = post_and_wait(ticket, job);
    while (!ended.error && ended.records.empty()) {
      if (ended.was_withdrawn) throw Failure("the job was taken out of the fleet's queue");
      ended = post_and_wait(ticket, job);
    }
    for (auto& [subject, record] : ended.records) on_record(subject, std::move(record));
    if (ended.error) throw Failure("{}", *ended.error);
  }

  JobQueue::Arrival post_and_wait(const std::string& ticket, const Job& job) {
    queue()->post(ticket, [&] { return job; });
    std::optional<JobQueue::Arrival> ended;
    while (!ended) {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      queue_->collect([&](JobQueue::Arrival arrival) {
        if (arrival.ticket == ticket) ended = std::move(arrival);
      });
    }
    return std::move(*ended);
  }

  Target fleet_;
  Duration timeout_;
  std::optional<std::int64_t> cache_bytes_;
  std::mutex mutex_;
  std::optional<FleetQueue> queue_;
};

}  // namespace

std::unique_ptr<Executor> open_fleet_executor(const Target& fleet, const Access& access) {
  return std::make_unique<FleetExecutor>(fleet, access);
}

}  // namespace infermeter
