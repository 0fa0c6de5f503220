#pragma once

#include <functional>

#include "measure/worker_pool.hpp"
#include "passes/latency/launches.hpp"

namespace infermeter {

// Gets the record of a visit as it ends, with its subject's position. The tour waits for it before
// it times anything more, and ends if it throws.
using VisitListener = std::function<void(std::size_t subject, Record visit)>;

// Runs a job that has a `tour`: the visits to each subject, in turns with the reference network.
// A fault of the power sensor ends it with a Failure.
void make_visits_to(const Job& job, const Testbed& testbed, const VisitListener& on_visit);
// The same. A tour that `keeps_workers` finds and leaves its workers in `kept`.
void make_visits_with(WorkerPool& kept, const Job& job, const Testbed& testbed,
                      const VisitListener& on_visit);

}  // namespace infermeter
