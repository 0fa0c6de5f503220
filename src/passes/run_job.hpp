#pragma once

#include <functional>

#include "measure/testbed.hpp"
#include "measure/worker_pool.hpp"
#include "record/evidence.hpp"

namespace infermeter {

struct JobListener {
  // Gets what a visit found, with its subject's position. The job waits for it before it times
  // anything more, and ends if it throws.
  std::function<void(std::size_t subject, Evidence evidence)> on_evidence;
  ProgressListener on_progress = [](const Progress& /*unheard*/) {};
};

// Runs the passes that the job asks for, on this device. A job that `keeps_workers` finds and
// leaves its workers in `pool`. Throws Failure if a sweep's job cannot start, as without a sensor.
void run_job(const Job& job, const Testbed& testbed, WorkerPool& pool, const JobListener& listener);

}  // namespace infermeter
