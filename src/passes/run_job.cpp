#include "passes/run_job.hpp"

#include "passes/latency/launches.hpp"
#include "passes/latency/visits.hpp"

namespace infermeter {

void run_job(const Job& job, const Testbed& testbed, WorkerPool& pool,
             const JobListener& listener) {
  if (!job.visits || !job.visits->keeps_workers) pool.clear();
  if (job.visits) return make_visits_with(pool, job, testbed, listener.on_record);
  std::size_t subject = 0;
  for (Record& record : measure(job, testbed, listener.on_progress))
    listener.on_record(subject++, std::move(record));
}

}  // namespace infermeter
