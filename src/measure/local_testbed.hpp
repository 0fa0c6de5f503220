#pragma once

#include <optional>

#include "measure/testbed.hpp"
#include "measure/worker_connection.hpp"
#include "record/job.hpp"

namespace infermeter {

// This machine, set up for a job: its clocks are pinned for as long as this lives, if the job asks
// for that. The calling thread, whose workers inherit its cores, stays on the job's for good.
class LocalTestbed {
 public:
  // Throws a Failure with the remedy.
  explicit LocalTestbed(const Job& job);

  const Testbed& testbed() const { return testbed_; }

 private:
  std::optional<WorkerConnection> clock_keeper_;
  Testbed testbed_;
};

}  // namespace infermeter
