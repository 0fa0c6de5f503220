#include "measure/worker_pool.hpp"

#include <fmt/format.h>

#include "base/json.hpp"
#include "base/text.hpp"

namespace infermeter {
namespace {

constexpr std::size_t most_kept_workers = 4;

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

// A worker keeps these settings from its start, so only a job with the same can reuse it.
std::string kind_of_job(const Job& job, const Testbed& testbed) {
  std::optional<Subject> reference = job.visits.value().reference;
  // On a device the name is the file's digest, so one client cannot leave another a false
  // reference network.
  if (reference)
    reference->loadable.file = {std::filesystem::path(reference->loadable.file.path).filename()};
  return json_to_bytes(
      {reference, job.method.timeout, job.method.allow_software_device, testbed.platform.affinity});
}

}  // namespace

void WorkerPool::prepare_for(const Job& job, const Testbed& testbed) {
  const std::string kind = kind_of_job(job, testbed);
  if (kind == kind_of_job_ && reference_) reference_->warm_up_again();
  if (kind == kind_of_job_ && !(reference_ && reference_->failed())) return;
  clear();
  kind_of_job_ = kind;
  if (!job.visits->reference) return;
  network_ = *job.visits->reference;
  const Method method{.timeout = std::max(job.method.timeout, Method{}.timeout),
                      .allow_software_device = job.method.allow_software_device};
  reference_.emplace(network_, method, 1, true, testbed.clock);
  if (network_.error) return reference_->fail(*network_.error);
  // An accelerator may compile for longer than a load may take.
  try {
    if (network_.point.device != "cpu")
      Loading(network_, method, 1)
          .compile(*open_worker(testbed.launcher, network_.point, method).process);
  } catch (const Failure& failure) {
    return reference_->fail(one_line(failure.what()));
  }
  reference_->launch(testbed.launcher, std::nullopt);
  core_ = reference_->stay_on_core();
}

void WorkerPool::clear() {
  kind_of_job_.clear();
  idle_.clear();
  reference_.reset();
  core_.reset();
}

OpenWorker WorkerPool::take(const Point& point) {
  return std::exchange(idle_[kind_of_worker(point)], {});
}

void WorkerPool::keep(const Point& point, OpenWorker worker) {
  if (idle_.size() > most_kept_workers) idle_.clear();
  idle_[kind_of_worker(point)] = std::move(worker);
}

}  // namespace infermeter
