#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "base/system/cores.hpp"
#include "passes/spec.hpp"
#include "record/clock_check.hpp"
#include "record/quantities.hpp"

// The pass that watches the clock by which all calls are timed. Only `selftest` asks for it.
namespace infermeter::clock_check_pass {
namespace {

using namespace std::chrono_literals;

constexpr Duration watching_time = 1500ms;
constexpr Duration time_on_a_core = 20ms;

// The kernel itself reads this clock, which no time server adjusts.
Duration hardware_time() {
  timespec time{};
  syscall(SYS_clock_gettime, CLOCK_MONOTONIC_RAW, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

// Each reading lies between two of the hardware's, which bound how far it can have moved.
class Watch {
 public:
  explicit Watch(Clock& clock) : clock_(clock) {}

  void step() {
    const Duration before = hardware_time();
    const Duration now = clock_.now();
    const Duration next = clock_.now();
    const Duration after = hardware_time();
    const Duration moved = next - last_;
    const Duration jump = std::max(
        {last_ - now, now - next, moved - (after - last_before_), before - last_after_ - moved});
    largest_jump_ = std::max(largest_jump_, jump);
    if (next > last_) finest_step_ = std::min(finest_step_, next > now ? next - now : moved);
    last_ = next;
    last_before_ = before;
    last_after_ = after;
  }

  Duration watched() const { return last_after_ - hardware_start_; }

  ClockCheck seen() const {
    return {.watched_s = to_seconds(watched()),
            .rate = to_seconds(last_ - start_) / to_seconds(watched()),
            .largest_jump_ms = to_ms(largest_jump_),
            .finest_step_ms = to_ms(finest_step_)};
  }

 private:
  Clock& clock_;
  Duration hardware_start_ = hardware_time();
  Duration start_ = clock_.now();
  Duration last_ = start_;
  Duration last_before_ = hardware_start_;
  Duration last_after_ = hardware_time();
  Duration largest_jump_{};
  Duration finest_step_ = watching_time;
};

class ClockCheckPass final : public Pass {
 public:
  using Pass::Pass;

  // Cores whose counters disagree make the clock jump as a thread moves between them.
  void run(Measurements all) override {
    const std::vector<int>& cores = testbed_.platform.affinity;
    Watch watch(testbed_.clock);
    for (std::size_t turn = 0; watch.watched() < watching_time; ++turn) {
      const StayOnCore here(cores.at(turn % cores.size()));
      for (const Duration end = watch.watched() + time_on_a_core; watch.watched() < end;)
        watch.step();
    }
    for (Measurement& one : all) one.visit.observations[clock_section] = watch.seen();
  }
};

}  // namespace

PassSpec spec() {
  return {
      .name = clock_section,
      .is_asked = [](const Method& method) { return method.asks(clock_section); },
      .start = start_pass<ClockCheckPass>,
      .summarise = [](const Json& observations,
                      Record& record) { record.sections[clock_section] = observations.back(); }};
}

}  // namespace infermeter::clock_check_pass
