#include "executors/executor.hpp"

#include "base/error.hpp"
#include "executors/local_executor.hpp"

namespace infermeter {

std::unique_ptr<Executor> open_executor(const std::string& target) {
  if (target == "local") return std::make_unique<LocalExecutor>();
  throw BadInput("unknown target '{}'; this build measures on: local", target);
}

}  // namespace infermeter
