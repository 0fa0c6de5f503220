#pragma once

#include <memory>
#include <optional>

#include "measure/spread.hpp"
#include "measure/testbed.hpp"
#include "record/job.hpp"

namespace infermeter {

// `prompts` is a tight loop of a language model's prompts, without the steps after them.
enum class Load { idle, tight, paced, prompts };

// Keeps a loaded model under some load, for the passes that follow that of latency.
class LoadGenerator {
 public:
  // Each `launch` starts at another place in a data set.
  LoadGenerator(WorkerClient& worker, Clock& clock, std::optional<Duration> pace,
                std::size_t launch = 0);

  // Keeps the load for at least this long, and one call. Paced frames keep their beat between
  // stretches, and a stretch lasts until the next frame is due. An idle worker is suspended.
  Block keep(Load load, Duration length);

 private:
  WorkerClient& worker_;
  Clock& clock_;
  std::optional<Duration> pace_;
  std::int64_t next_of_data_;
  bool suspended_ = false;
  std::optional<Duration> next_frame_;
};

// Starts a fresh worker, with the model loaded and warmed up. Throws Failure.
std::unique_ptr<WorkerClient> launch_warm(const Subject& subject, const Method& method,
                                          const Testbed& testbed);

}  // namespace infermeter
