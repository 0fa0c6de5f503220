#include "worker/workload.hpp"

#include <algorithm>
#include <numeric>

#include "base/lists.hpp"

namespace infermeter {
namespace {

using namespace std::chrono_literals;

constexpr Duration stretch_length = 2ms;
// The probes would show in a call shorter than this, so the call after them is not timed.
constexpr Duration shortest_robust_call = 250us;

// A server is told a number of calls, not a length of time.
Block rpc_calls(Calls& calls, const BlockRequest& request) {
  const std::int64_t fitting = calls.last_mean ? request.duration / *calls.last_mean + 1 : 1;
  const auto count = std::clamp<std::int64_t>(fitting, request.min_calls, std::ssize(calls.times));
  if (calls.feeder.is_on()) calls.feeder.give_next();
  const std::vector<Duration> times =
      dynamic_cast<RpcModel&>(calls.model).time_calls(static_cast<int>(count));
  std::ranges::copy(times, calls.times.begin());
  const Duration total = std::reduce(times.begin(), times.end());
  calls.last_mean = std::max(total / count, 1ns);
  return {.calls = count, .wall_time = total};
}

// One reading of the clock ends a call and starts the next, unless that needs preparing.
Block tight_loop(Calls& calls, const BlockRequest& request) {
  LoadedModel& model = calls.model;
  Clock& clock = calls.clock;
  const std::span<Duration> times = calls.times;
  const bool prepares = calls.needs_preparing();
  std::int64_t made = 0;
  calls.prepare();
  const Duration start = clock.now();
  const Duration end = start + request.duration;
  Duration last = start;
  while (made < std::ssize(times) && (made < request.min_calls || last < end)) {
    if (prepares && made > 0) {
      calls.prepare();
      last = clock.now();
    }
    model.run();
    const Duration now = clock.now();
    times[made++] = now - last;
    last = now;
  }
  return {.calls = made, .start = start, .end = last};
}

// As with a camera, a model that has fallen behind goes on with the newest frame. A request or an
// input that came late is not the model's fault, so it shifts the schedule.
Block frames(Calls& calls, const BlockRequest& request) {
  Clock& clock = calls.clock;
  Block block{.start = std::max(request.first_due, clock.now())};
  Duration due = block.start;
  do {
    due += calls.prepare_by(due);
    clock.sleep_until(due);
    const Duration start = clock.now();
    calls.model.run();
    block.end = clock.now();
    calls.times[block.calls++] = block.end - start;
    const std::int64_t overtaken_by = (block.end - due - 1ns) / request.period;
    if (overtaken_by > 0) ++block.late;
    if (overtaken_by > 1) block.dropped += overtaken_by - 1;
    due += request.period * std::max<std::int64_t>(overtaken_by, 1);
  } while (due < block.start + request.duration && block.calls < std::ssize(calls.times));
  block.end = std::max(block.end, due);
  return block;
}

// Adds what this process got of the CPU while the workload ran.
template <Workload& workload>
Block accounted(Calls& calls, const BlockRequest& request) {
  const Duration cpu_before = calls.clock.cpu_time();
  const Duration preempted_before = calls.clock.time_preempted();
  Block block = workload(calls, request);
  block.time_preempted = calls.clock.time_preempted() - preempted_before;
  block.cpu_time = calls.clock.cpu_time() - cpu_before - std::exchange(calls.feeder.cpu_time, {});
  block.wall_time = block.end - block.start;
  return block;
}

struct TimedStretch {
  std::span<const Duration> calls;
  std::optional<Duration> running;  // If they waited for a core, this is the rest of their time.
  ProbeTimes probed;
};

Stretch stretch_of(const TimedStretch& timed) {
  std::vector<Duration> sorted(timed.calls.begin(), timed.calls.end());
  const auto middle = sorted.begin() + std::ssize(sorted) / 2;
  std::ranges::nth_element(sorted, middle);
  if (!timed.running) return {timed.probed, *middle};
  return {timed.probed, std::min(*middle, *timed.running / std::ssize(sorted)), true};
}

// This is a tight loop in stretches, with the probes after each. They count in no figure of the
// block. The stretches' medians are taken at the end, since sorting would disturb the caches.
Block probed_loop(Calls& calls, const BlockRequest& request) {
  std::vector<TimedStretch> stretches;
  stretches.reserve(request.duration / stretch_length + request.min_calls + 1);
  const Duration end = calls.clock.now() + request.duration;
  Calls rest = calls;
  Block block;
  while (!rest.times.empty() && (block.calls < request.min_calls || calls.clock.now() < end)) {
    if (block.calls > 0 && block.wall_time < block.calls * shortest_robust_call) calls.discard(1);
    const Duration start = calls.clock.now();
    const Block part =
        accounted<tight_loop>(rest, {.duration = std::min(stretch_length, end - start)});
    // Other threads may work on while this one waits, so their model's time keeps the wait.
    const Duration running =
        calls.clock.now() - start - (calls.has_one_thread ? part.time_preempted : 0ns);
    stretches.push_back({rest.times.first(part.calls),
                         part.time_preempted > 0ns ? std::optional(running) : std::nullopt,
                         calls.probes()});
    block.extend(part);
    rest.times = rest.times.subspan(part.calls);
  }
  block.stretches = transformed(stretches, stretch_of);
  return block;
}

}  // namespace

void Calls::discard(int count) const {
  for (int i = 0; i < count; ++i) {
    if (resets_state) model.reset_state();
    model.run();
  }
}

void Calls::prepare() const {
  if (feeder.is_on()) {
    const Duration cpu_before = clock.cpu_time();
    if (feeder.give_next()) {
      if (resets_state) model.reset_state();
      const Duration start = clock.now();
      model.run();
      feeder.first_calls.push_back(clock.now() - start);
    }
    feeder.cpu_time += clock.cpu_time() - cpu_before;
  }
  if (resets_state) model.reset_state();
}

Duration Calls::prepare_by(Duration due) const {
  const Duration allowed = std::max(due, clock.now());
  prepare();
  return feeder.is_on() ? std::max(clock.now() - allowed, 0ns) : 0ns;
}

Workload& workload_for(const LoadedModel& model, const BlockRequest& request) {
  if (!is_local(model)) return rpc_calls;
  if (request.period > 0ns) return accounted<frames>;
  if (request.probes) return probed_loop;
  return accounted<tight_loop>;
}

}  // namespace infermeter
