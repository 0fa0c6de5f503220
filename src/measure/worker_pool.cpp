#include "measure/worker_pool.hpp"

#include <utility>

#include <fmt/format.h>

#include "base/json.hpp"

namespace infermeter {
namespace {

constexpr std::size_t most_kept_kinds = 4;

// Points that differ in any of these never share a worker, since runtimes keep global state.
// cuBLAS, for one, reads only once whether it may compute in TF32.
std::string kind_of_worker(const Point& point) {
  std::string kind =
      fmt::format("{} {} {} {} {} {}", point.target, point.runtime, point.runtime_path.value_or(""),
                  point.device, point.threads.value_or(0), point.precision.value_or(""));
  for (const auto& [axis, value] : point.choices) kind += fmt::format(" {}:{}", axis, value);
  for (const auto& [key, value] : point.options) kind += fmt::format(" {}={}", key, value);
  return kind;
}

}  // namespace

// A worker keeps these settings from its start, so only a job with the same can use it again.
void WorkerPool::prepare_for(const Job& job, const Testbed& testbed) {
  const std::string kind = json_to_bytes(
      {job.method.timeout, job.method.allow_software_device, testbed.platform.affinity});
  if (kind != std::exchange(kind_of_job_, kind)) clear();
}

OpenWorker WorkerPool::take(const Point& point) {
  std::vector<OpenWorker>& idle = idle_[kind_of_worker(point)];
  if (idle.empty()) return {};
  OpenWorker taken = std::move(idle.back());
  idle.pop_back();
  return taken;
}

void WorkerPool::keep(const Point& point, OpenWorker worker) {
  if (idle_.size() > most_kept_kinds) idle_.clear();
  idle_[kind_of_worker(point)].push_back(std::move(worker));
}

}  // namespace infermeter
