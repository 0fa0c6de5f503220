#include "executors/local_executor.hpp"
#include "executors/transports.hpp"
#include "measure/loading.hpp"
#include "measure/worker_client.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter {
namespace {

class RpcExecutor final : public LocalExecutor {
 public:
  RpcExecutor(std::string target, const Access& access)
      : target_(std::move(target)), timeout_(access.timeout) {}

  Platform platform(const std::string& /*sysfs*/,
                    const std::optional<std::string>& /*affinity*/) override {
    if (!platform_) platform_ = connect().process->server_platform();
    return *platform_;
  }

  std::vector<SensorStatus> sensors(const std::string& /*sysfs*/,
                                    const std::optional<std::string>& /*meter*/) override {
    return {{.name = "any",
             .reason = fmt::format("{} cannot measure energy", transport_of(target_).rpc_server)}};
  }

  std::vector<RuntimeStatus> runtimes() override {
    const auto [worker, build] = connect();
    const RuntimeDeclaration& runtime = runtime_served_at(target_);
    return {{runtime.name, true, std::nullopt, build.version, build.library, runtime.formats,
             worker->devices()}};
  }

  std::int64_t submit(const std::string& ticket, const std::function<Job()>& make,
                      const Collector& collector) override {
    Job job = make();
    // A worker that was kept would hold the board.
    if (job.visits) job.visits->reuse_workers = job.visits->keeps_workers = false;
    return LocalExecutor::submit(
        ticket, [&] { return std::move(job); }, collector);
  }

 private:
  OpenWorker connect() const {
    return open_worker(launch_worker_process,
                       {.runtime = runtime_served_at(target_).name, .target = target_},
                       {.timeout = timeout_});
  }

  std::string target_;
  Duration timeout_;
  std::optional<Platform> platform_;
};

}  // namespace

std::unique_ptr<Executor> open_rpc_executor(const std::string& target, const Access& access) {
  return std::make_unique<RpcExecutor>(target, access);
}

}  // namespace infermeter
