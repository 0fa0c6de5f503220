#pragma once

#include <mutex>

#include "executors/executor.hpp"

namespace infermeter {

class LocalExecutor final : public Executor {
 public:
  Platform platform(const std::string& sysfs) override;
  std::vector<RuntimeStatus> runtimes() override;
  std::future<std::vector<Record>> submit(Job job, ProgressListener on_progress) override;

 private:
  std::mutex machine_;
};

}  // namespace infermeter
