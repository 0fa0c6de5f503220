#pragma once

#include <mutex>

#include "executors/executor.hpp"

namespace infermeter {

class LocalExecutor final : public Executor {
 public:
  Platform platform(const std::string& sysfs, const std::optional<std::string>& affinity) override;
  std::vector<SensorStatus> sensors(const std::string& sysfs,
                                    const std::optional<std::string>& meter) override;
  std::vector<RuntimeStatus> runtimes() override;
  Installation installation(const Point& point, const Method& method) override;
  std::future<std::vector<Record>> submit(Job job, ProgressListener on_progress) override;
  std::future<void> submit_visits(Job job, VisitListener on_visit) override;

 private:
  std::mutex machine_;
  WorkerPool kept_;
};

}  // namespace infermeter
