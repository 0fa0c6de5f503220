#include "worker/workload.hpp"

#include <algorithm>
#include <numeric>

namespace infermeter {
namespace {

using namespace std::chrono_literals;

// A server is told a number of calls, not a length of time.
Block rpc_calls(Calls& calls, const BlockRequest& request) {
  const std::int64_t fitting = calls.last_mean ? request.duration / *calls.last_mean + 1 : 1;
  const auto count = std::clamp<std::int64_t>(fitting, request.min_calls, std::ssize(calls.times));
  const std::vector<Duration> times =
      dynamic_cast<RpcModel&>(calls.model).time_calls(static_cast<int>(count));
  std::ranges::copy(times, calls.times.begin());
  const Duration total = std::reduce(times.begin(), times.end());
  calls.last_mean = std::max(total / count, 1ns);
  return {.calls = count, .end = total};
}

// One reading of the clock ends a call and starts the next, unless state is reset between them.
Block tight_loop(Calls& calls, const BlockRequest& request) {
  auto& [model, clock, times, resets_state, last_mean] = calls;
  std::int64_t made = 0;
  if (resets_state) model.reset_state();
  const Duration start = clock.now();
  const Duration end = start + request.duration;
  Duration last = start;
  while (made < std::ssize(times) && (made < request.min_calls || last < end)) {
    if (resets_state && made > 0) {
      model.reset_state();
      last = clock.now();
    }
    model.run();
    const Duration now = clock.now();
    times[made++] = now - last;
    last = now;
  }
  return {.calls = made, .start = start, .end = last};
}

// As with a camera, a model that has fallen behind goes on with the newest frame. A request that
// came late is not the model's fault, so it shifts the schedule.
Block frames(Calls& calls, const BlockRequest& request) {
  auto& [model, clock, times, resets_state, last_mean] = calls;
  Block block{.start = std::max(request.first_due, clock.now())};
  Duration due = block.start;
  do {
    if (resets_state) model.reset_state();
    clock.sleep_until(due);
    const Duration start = clock.now();
    model.run();
    block.end = clock.now();
    times[block.calls++] = block.end - start;
    const std::int64_t overtaken_by = (block.end - due - 1ns) / request.period;
    if (overtaken_by > 0) ++block.late;
    if (overtaken_by > 1) block.dropped += overtaken_by - 1;
    due += request.period * std::max<std::int64_t>(overtaken_by, 1);
  } while (due < block.start + request.duration && block.calls < std::ssize(times));
  block.end = std::max(block.end, due);
  return block;
}

}  // namespace

Workload& workload_for(const LoadedModel& model, const BlockRequest& request) {
  if (!is_local(model)) return rpc_calls;
  return request.period > 0ns ? frames : tight_loop;
}

}  // namespace infermeter
