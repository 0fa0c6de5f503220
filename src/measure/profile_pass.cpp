#include "measure/profile_pass.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/cores.hpp"
#include "measure/loading.hpp"
#include "measure/summary.hpp"
#include "stats/descriptive.hpp"
#include "stats/stopping.hpp"

namespace infermeter {
namespace {

using namespace std::chrono_literals;

constexpr Duration profiled_turn = 8ms;
// A profiler may keep a kilobyte for each event.
constexpr std::int64_t most_calls_per_turn = 24;
constexpr int most_turns = 12;
constexpr Duration model_stretch = 400ms;
constexpr Duration calibration_stretch = 60ms;
constexpr int most_profiled_launches = 12;
// With fewer, the runtime has merged the calibration's layers, and its result would be noise.
constexpr std::size_t fewest_calibration_kernels = 16;

double sum_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

// Of one launch on one model, in microseconds at the same speed of the machine.
struct ProfileReading {
  KernelProfile profile;
  std::vector<double> kernel_us;
  double clean_us = 0;
  double profiled_us = 0;
};

// A worker that uses no CPU between its turns.
class Contender {
 public:
  Contender(const Subject& subject, const Method& method, const Bench& bench,
            std::optional<int> core)
      : worker_(bench.launcher(method.timeout)) {
    if (core) worker_->pin_to_core(*core);
    worker_->open({subject.point.runtime, subject.point.runtime_path});
  }

  Launch* operator->() { return worker_.get(); }

  // Returns the time of a warm call.
  Duration load(const Loading& loading, const std::function<void(Worker&)>& load_model) {
    worker_->resume();
    worker_->unload();
    loading.make_inputs(*worker_);
    load_model(*worker_);
    worker_->time_block({});
    const Block warm = worker_->time_block({.duration = profiled_turn, .max_samples = 50});
    return from_seconds(level_ms(warm.samples) / 1e3);
  }

  // The first call refills the caches.
  struct Turn {
    double first_us;
    double later_us;
  };
  Turn take_turn(int later_calls) {
    worker_->resume();
    std::vector<Duration> samples =
        worker_->time_block({.min_calls = later_calls + 1, .max_samples = later_calls + 1}).samples;
    worker_->suspend();
    const double first_us = to_ms(samples.front()) * 1e3;
    samples.erase(samples.begin());
    return {first_us, level_ms(samples) * 1e3};
  }

 private:
  std::unique_ptr<Launch> worker_;
};

// Whole microseconds average out in a mean, and not in a median. So the mean is taken, of the
// middle half of the calls.
void reduce(ProfileReading& reading, const std::vector<Contender::Turn>& clean, int later_calls) {
  const std::vector<std::vector<double>>& calls = reading.profile.us;
  const std::size_t per_turn = later_calls + 1;
  if (calls.size() == 1) {
    reading.kernel_us = calls[0];
    for (const auto& [first_us, later_us] : clean)
      reading.clean_us += (first_us + later_calls * later_us) / static_cast<double>(per_turn);
    reading.clean_us /= static_cast<double>(clean.size());
    return;
  }
  if (calls.size() != (clean.size() - 1) * per_turn) {
    throw Failure("the profiler kept {} of {} calls", calls.size(), (clean.size() - 1) * per_turn);
  }
  const auto clean_us_at = [&](std::size_t call) {
    return std::sqrt(clean[call / per_turn].later_us * clean[call / per_turn + 1].later_us);
  };
  std::vector<std::pair<double, std::size_t>> ranked;
  for (std::size_t call = 0; call < calls.size(); ++call) {
    if (call % per_turn > 0) ranked.emplace_back(sum_of(calls[call]) / clean_us_at(call), call);
  }
  std::ranges::sort(ranked);
  const std::size_t left_out = (ranked.size() + 1) / 4;
  const auto kept = static_cast<double>(ranked.size() - 2 * left_out);
  reading.kernel_us.resize(reading.profile.kernels.size());
  for (std::size_t rank = left_out; rank < ranked.size() - left_out; ++rank) {
    const std::size_t call = ranked[rank].second;
    reading.clean_us += clean_us_at(call) / kept;
    for (std::size_t i = 0; i < calls[call].size(); ++i)
      reading.kernel_us[i] += calls[call][i] / kept;
  }
}

// One launch of both workers.
class ProfiledLaunch {
 public:
  ProfiledLaunch(const Subject& subject, const Record& record, const Bench& bench)
      : record_(record),
        bench_(bench),
        clean_(std::in_place, subject, record.method, bench, core_) {
    if (record.threads == 1 && record.device == "cpu") core_ = (*clean_)->last_core();
    if (core_) (*clean_)->pin_to_core(*core_);
    profiled_.emplace(subject, record.method, bench, core_);
  }

  ProfileReading read(const Subject& subject, Duration stretch, bool with_graph) {
    const StayOnCore busy(core_);
    const Loading loading(subject, record_.method, record_.threads);
    const Duration call = clean_->load(loading, [&](Worker& worker) { loading.load(worker); });
    const auto later_calls =
        static_cast<int>(std::clamp<std::int64_t>(profiled_turn / call, 1, most_calls_per_turn));
    const Duration both_turns = std::max(2 * (later_calls + 1) * call, 2 * profiled_turn);
    const auto turns =
        std::clamp<std::int64_t>(stretch / both_turns, call > 1s ? 1 : 3, most_turns);

    std::vector<Contender::Turn> clean{clean_->take_turn(later_calls)};
    // Two processes cannot take turns on such a device.
    if (subject.holds_device) clean_.reset();
    profiled_->load(loading,
                    [&](Worker& worker) { worker.load_profiled(loading.settings(), with_graph); });
    (*profiled_)->start_profile();
    (*profiled_)->suspend();
    if (clean_) clean[0] = clean_->take_turn(later_calls);
    std::vector<double> slowdowns;
    for (int turn = 0; turn < turns; ++turn) {
      const double profiled_us = profiled_->take_turn(later_calls).later_us;
      clean.push_back(clean_ ? clean_->take_turn(later_calls) : clean[0]);
      slowdowns.push_back(profiled_us / std::sqrt(clean[turn].later_us * clean.back().later_us));
    }
    (*profiled_)->resume();
    ProfileReading reading{(*profiled_)->take_profile()};
    (*profiled_)->suspend();
    reduce(reading, clean, later_calls);
    reading.profiled_us = reading.clean_us * stats::median(slowdowns);
    return reading;
  }

 private:
  const Record& record_;
  const Bench& bench_;
  std::optional<int> core_;
  std::optional<Contender> clean_;
  std::optional<Contender> profiled_;
};

// What the profiler adds for one event: to the event's own time, and to the call's.
struct EventCosts {
  std::vector<double> within_us;
  std::vector<double> whole_us;

  void calibrate(ProfiledLaunch& launch, const Subject& calibration) try {
    const ProfileReading chain = launch.read(calibration, calibration_stretch, false);
    if (chain.kernel_us.size() < fewest_calibration_kernels) return;
    const auto events = static_cast<double>(chain.kernel_us.size());
    within_us.push_back((sum_of(chain.kernel_us) - chain.clean_us) / events);
    whole_us.push_back((chain.profiled_us - chain.clean_us) / events);
  } catch (const Failure&) {
    // The record says that nothing was taken off.
  }
};

KernelShares shares_of(const std::vector<ProfileReading>& readings, double within_us,
                       double whole_us) {
  KernelShares all{.error_us = readings[0].profile.error_us, .graph = readings[0].profile.graph};
  std::map<std::string, std::size_t> positions;
  for (const ProfileReading& reading : readings) {
    // A kernel that the earlier launches lacked goes after the one that it follows here.
    auto next = all.kernels.begin();
    for (const Kernel& kernel : reading.profile.kernels) {
      const auto known = positions.try_emplace(kernel.name).second
                             ? all.kernels.insert(next, kernel)
                             : std::ranges::find(all.kernels, kernel.name, &Kernel::name);
      next = known + 1;
    }
  }
  for (std::size_t i = 0; i < all.kernels.size(); ++i) positions[all.kernels[i].name] = i;
  for (const auto& [profile, kernel_us, clean_us, profiled_us] : readings) {
    std::vector<double>& shares = all.shares.emplace_back(all.kernels.size());
    for (std::size_t i = 0; i < kernel_us.size(); ++i) {
      const double own_us = kernel_us[i] - within_us - profile.nested_events[i] * whole_us;
      shares[positions[profile.kernels[i].name]] = own_us / clean_us;
    }
  }
  return all;
}

}  // namespace

void profile_kernels(Record& record, const Subject& subject, const Bench& bench, Duration budget,
                     const ProgressListener& on_progress) {
  const Duration start = bench.clock.now();
  std::vector<ProfileReading> readings;
  std::vector<double> slowdowns;
  EventCosts costs;
  stats::Evidence evidence;
  while (!stats::should_stop(evidence, budget) && evidence.rounds < most_profiled_launches) {
    on_progress({evidence.rounds, to_ms(evidence.elapsed) / to_ms(budget), "layers"});
    ProfiledLaunch launch(subject, record, bench);
    readings.push_back(launch.read(subject, std::min(model_stretch, budget / 8), readings.empty()));
    slowdowns.push_back(readings.back().profiled_us / readings.back().clean_us);
    for (const Subject& calibration : subject.calibration) costs.calibrate(launch, calibration);
    evidence.elapsed = bench.clock.now() - start;
    evidence.next_round = evidence.elapsed / ++evidence.rounds;
  }
  LayerPass& pass = record.layer_pass.emplace(
      LayerPass{.launches = evidence.rounds, .profiler_slowdown = stats::median(slowdowns)});
  if (costs.within_us.empty()) {
    record.missing["layer_pass.event_cost_us"] =
        "this device does not run the calibration's layers one by one";
  } else {
    pass.event_cost_us = stats::median(costs.within_us);
  }
  record.kernel_shares = shares_of(readings, pass.event_cost_us.value_or(0),
                                   pass.event_cost_us ? stats::median(costs.whole_us) : 0);
}

}  // namespace infermeter
