#pragma once

#include <memory>
#include <optional>

#include "measure/observations.hpp"
#include "measure/testbed.hpp"
#include "record/job.hpp"

namespace infermeter {

enum class Load { idle, tight, paced };

// Keeps a loaded model under some load, for the passes that follow that of latency.
class Workload {
 public:
  Workload(WorkerClient& worker, Clock& clock, std::optional<Duration> pace);

  // For at least this long, and one call. Paced frames keep their beat from one stretch to the
  // next, and the stretch lasts until the next is due. An idle worker is suspended.
  Block keep(Load load, Duration length);

 private:
  WorkerClient& worker_;
  Clock& clock_;
  std::optional<Duration> pace_;
  bool suspended_ = false;
  std::optional<Duration> next_frame_;
};

// A fresh worker, with the model loaded and warmed up. Throws Failure.
std::unique_ptr<WorkerClient> launch_warm(const Subject& subject, const Method& method,
                                          const Testbed& testbed);

// A fault of the power sensor, which is no one subject's.
class SensorFailure : public Failure {
 public:
  using Failure::Failure;
};

// Takes a step of a later pass, unless the subject or that pass has failed. Any Failure but a
// sensor's fails the pass, which then costs only its own figures.
void attempt_pass(Observations& seen, const std::string& pass, const std::function<void()>& step);

}  // namespace infermeter
