#include "measure/load_generator.hpp"

#include <algorithm>
#include <numeric>

#include "base/random.hpp"
#include "measure/timed_model.hpp"

namespace infermeter {
namespace {

constexpr Duration longest_driven_block = std::chrono::milliseconds(500);
constexpr int samples_per_driven_block = 200;

}  // namespace

LoadGenerator::LoadGenerator(WorkerClient& worker, Clock& clock, std::optional<Duration> pace,
                             std::size_t launch)
    : worker_(worker),
      clock_(clock),
      pace_(pace),
      next_of_data_(static_cast<std::int64_t>(Random(launch).below(1U << 30U))) {
  worker_.resume();
}

Block LoadGenerator::keep(Load load, Duration length) {
  const bool idle = load == Load::idle;
  if (std::exchange(suspended_, idle) != idle) idle ? worker_.suspend() : worker_.resume();
  if (load != Load::paced) next_frame_.reset();
  Block whole;
  if (idle) {
    whole.start = clock_.now();
    whole.end = whole.start + length;
    clock_.sleep_until(whole.end);
    return whole;
  }
  do {
    BlockRequest request{
        .duration = std::min(length - (whole.end - whole.start), longest_driven_block),
        .max_samples = samples_per_driven_block,
        .first_of_data = next_of_data_,
        .prompts_only = load == Load::prompts};
    if (load == Load::paced) {
      request.period = pace_.value();
      request.first_due = next_frame_.value_or(clock_.now() + *pace_);
    }
    Block block = worker_.time_block(request);
    next_of_data_ += block.calls;
    // The first calls at new sizes have used energy and time like any other.
    if (load == Load::tight) {
      block.calls += std::ssize(block.first_calls);
      block.total = std::reduce(block.first_calls.begin(), block.first_calls.end(), block.total);
    }
    whole.extend(block);
    if (load == Load::paced) next_frame_ = whole.end;
  } while (whole.end - whole.start < length);
  return whole;
}

std::unique_ptr<WorkerClient> launch_warm(const Subject& subject, const Method& method,
                                          const Testbed& testbed) {
  TimedModel model(subject, method, threads_for(subject.point, testbed.platform), false,
                   testbed.clock);
  model.launch(testbed.launcher);
  if (model.failed()) throw Failure("{}", model.timings().error.value());
  return model.hand_over().process;
}

}  // namespace infermeter
