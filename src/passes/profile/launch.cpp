#include "passes/profile/launch.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>
#include <utility>

#include "base/system/cores.hpp"
#include "measure/spread.hpp"
#include "passes/profile/profile.hpp"
#include "stats/descriptive.hpp"

namespace infermeter::profile_pass {
namespace {

using namespace std::chrono_literals;

constexpr Duration profiled_turn = 8ms;
// A profiler may keep three kilobytes for each event.
constexpr std::int64_t most_calls_per_turn = 24;
constexpr int most_turns = 12;
constexpr int most_brief_calls = 6;
constexpr int turns_of_roofs = 3;
constexpr int calibration_calls_per_turn = 6;
// With fewer, the runtime has merged the calibration's layers, and its result would be noise.
constexpr std::size_t fewest_calibration_kernels = 16;

double sum_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

// The first call refills the caches.
struct Turn {
  double first_us;
  double later_us;
};

// A worker with a warm model, which uses no CPU between its turns.
class WarmModel {
 public:
  WarmModel(const Subject& subject, const Setup& setup, const Testbed& testbed,
            std::optional<int>& core, std::optional<bool> profiled_with_graph)
      : worker_(open_worker(testbed.launcher, subject.point, setup.method, core).process) {
    const Loading loading(subject, setup.method, setup.threads);
    if (profiled_with_graph)
      loading.load_profiled(*worker_, *profiled_with_graph);
    else
      loading.load(*worker_);
    // Cores differ, so the first worker's is everyone's.
    if (!core && setup.threads == 1 && setup.device == "cpu") core = worker_->last_core();
    if (core) worker_->confine_to({*core});
    worker_->time_block({});
    call_ = from_seconds(
        level_ms(worker_->time_block({.duration = profiled_turn, .max_samples = 50}).samples) /
        1e3);
    if (profiled_with_graph) worker_->start_profile();
    worker_->suspend();
  }

  Duration typical_call() const { return call_; }
  int calls_per_turn(std::int64_t most) const {
    return static_cast<int>(std::clamp<std::int64_t>(profiled_turn / call_, 1, most));
  }

  Turn take_turn(int later_calls) {
    worker_->resume();
    std::vector<Duration> samples =
        worker_->time_block({.min_calls = later_calls + 1, .max_samples = later_calls + 1}).samples;
    worker_->suspend();
    const double first_us = to_ms(samples.front()) * 1e3;
    samples.erase(samples.begin());
    return {first_us, level_ms(samples) * 1e3};
  }

  KernelProfile take_profile() {
    worker_->resume();
    return std::exchange(worker_, nullptr)->take_profile();
  }

 private:
  std::unique_ptr<WorkerClient> worker_;
  Duration call_{};
};

// Whole microseconds average out in a mean, and not in a median. So the mean is taken, of the
// middle half of the calls.
void reduce(ProfileReading& reading, const std::vector<Turn>& clean, int later_calls) {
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

// One model in a clean worker and in a profiled one, whose every turn lies between two of the
// other's.
class ProfiledPair {
 public:
  ProfiledPair(const Subject& subject, const Setup& setup, const Testbed& testbed,
               std::optional<int>& core, std::int64_t most_calls, bool with_graph)
      : clean_(std::in_place, subject, setup, testbed, core, std::nullopt),
        later_calls_(clean_->calls_per_turn(most_calls)) {
    // Two processes cannot take turns on such a device.
    if (subject.holds_device) {
      clean_turns_.push_back(clean_->take_turn(later_calls_));
      clean_.reset();
    }
    profiled_.emplace(subject, setup, testbed, core, with_graph);
    // A profiler's memory grows with its events, as its time does. With many tiny kernels that is
    // many times the clean call's, so a turn is as long as the profiled calls make it.
    if (clean_) later_calls_ = profiled_->calls_per_turn(later_calls_);
  }

  Duration turn_length() const { return (later_calls_ + 1) * profiled_->typical_call(); }
  // What the profiler adds to a call, or 0 if the clean worker is gone.
  Duration profiler_time() const {
    return clean_ ? profiled_->typical_call() - clean_->typical_call() : Duration{};
  }

  double best_clean_us(std::size_t first_turns) const {
    const std::span<const Turn> turns(clean_turns_.data(),
                                      std::min(first_turns, clean_turns_.size()));
    return std::ranges::min(turns, {}, &Turn::later_us).later_us;
  }

  void take_turns() {
    if (clean_turns_.empty()) clean_turns_.push_back(clean_->take_turn(later_calls_));
    const Turn before = clean_turns_.back();
    const double profiled_us = profiled_->take_turn(later_calls_).later_us;
    clean_turns_.push_back(clean_ ? clean_->take_turn(later_calls_) : before);
    slowdowns_.push_back(profiled_us / std::sqrt(before.later_us * clean_turns_.back().later_us));
  }

  ProfileReading finish() {
    ProfileReading reading{profiled_->take_profile()};
    reduce(reading, clean_turns_, later_calls_);
    reading.profiled_us = reading.clean_us * stats::median(slowdowns_);
    return reading;
  }

 private:
  std::optional<WarmModel> clean_;
  int later_calls_;
  std::optional<WarmModel> profiled_;
  std::vector<Turn> clean_turns_;
  std::vector<double> slowdowns_;
};

// A restless machine doubles the cost of an event from one second to the next, so the calibration
// and the roofs take their turns among the model's.
class ProfiledLaunch {
 public:
  ProfiledLaunch(const Measurement& one, const Testbed& testbed, std::optional<int>& core,
                 bool is_first)
      : model_(one.subject, one.setup, testbed, core, most_calls_per_turn, is_first) {
    for (const Subject& part : one.subject.parts) {
      try {
        if (!part.model.name.starts_with(roof_prefix)) {
          chain_.emplace(part, one.setup, testbed, core, calibration_calls_per_turn, false);
        } else if (is_first) {
          roofs_.try_emplace(part.model.name, part, one.setup, testbed, core, std::nullopt);
        }
      } catch (const Failure&) {
        // The record says that nothing was taken off, or that it has no roofs.
      }
    }
  }

  std::int64_t turns_within(Duration stretch) const {
    // A call that the profiler slows by so much has tens of thousands of events, as a loop's may.
    const bool is_costly = model_.turn_length() > 2s || model_.profiler_time() > 50ms;
    return std::clamp<std::int64_t>(stretch / (2 * std::max(model_.turn_length(), profiled_turn)),
                                    is_costly ? 1 : 3, most_turns);
  }

  void take_turns(int turn) {
    model_.take_turns();
    if (chain_) chain_->take_turns();
    if (turn >= turns_of_roofs) return;
    for (auto& [roof, worker] : roofs_)
      roofs_us_[roof].push_back(
          worker.take_turn(worker.calls_per_turn(most_calls_per_turn)).later_us);
  }

  ProfileReading finish() {
    ProfileReading reading = model_.finish();
    // A disturbance only adds time, so the best turns of both tell their ratio.
    for (const auto& [roof, us] : roofs_us_)
      reading.roofs[roof] = std::ranges::min(us) / model_.best_clean_us(turns_of_roofs + 1);
    const ProfileReading known = chain_ ? chain_->finish() : ProfileReading{};
    if (known.kernel_us.size() >= fewest_calibration_kernels) {
      const auto events = static_cast<double>(known.kernel_us.size());
      reading.within_event_us = (sum_of(known.kernel_us) - known.clean_us) / events;
      reading.whole_event_us = (known.profiled_us - known.clean_us) / events;
      reading.tiny_kernel_us = known.clean_us / events;
    }
    return reading;
  }

 private:
  ProfiledPair model_;
  std::optional<ProfiledPair> chain_;
  std::map<std::string, WarmModel> roofs_;
  std::map<std::string, std::vector<double>> roofs_us_;
};

}  // namespace

std::vector<std::optional<ProfileReading>> read_launches(std::span<Measurement* const> subjects,
                                                         const Testbed& testbed, Duration stretch,
                                                         bool is_first) {
  const bool share_a_core = std::ranges::all_of(subjects, [](const Measurement* one) {
    return one->setup.threads == 1 && one->setup.device == "cpu";
  });
  std::optional<int> shared_core;
  std::deque<std::optional<ProfiledLaunch>> launches(subjects.size());
  const auto for_each_launch = [&](const std::function<void(std::size_t)>& step) {
    for (std::size_t i = 0; i < subjects.size(); ++i) subjects[i]->attempt(name, [&] { step(i); });
  };
  std::int64_t turns = most_turns;
  for_each_launch([&](std::size_t i) {
    std::optional<int> own_core;
    launches[i].emplace(*subjects[i], testbed, share_a_core ? shared_core : own_core, is_first);
    turns = std::min(turns, launches[i]->turns_within(stretch));
  });
  const StayOnCore busy(shared_core);
  for (int turn = 0; turn < turns; ++turn)
    for_each_launch([&](std::size_t i) { launches[i]->take_turns(turn); });
  std::vector<std::optional<ProfileReading>> readings(subjects.size());
  for_each_launch([&](std::size_t i) { readings[i] = launches[i]->finish(); });
  return readings;
}

ProfileReading read_briefly(Measurement& one) {
  ProfileReading reading{.clean_us = HUGE_VAL};
  for (const Round& round : one.visit.rounds)
    reading.clean_us = std::min(reading.clean_us, round.min_ms.value_or(round.median_ms) * 1e3);
  const auto count = static_cast<int>(
      std::clamp<double>(to_ms(profiled_turn) * 1e3 / reading.clean_us, 2, most_brief_calls));

  WorkerClient& worker = *one.worker.process;
  worker.resume();
  Loading(one.subject, one.setup.method, one.setup.threads).load_profiled(worker, true);
  worker.time_block({.duration = profiled_turn / 8});
  worker.start_profile();
  worker.time_block({.min_calls = count, .max_samples = count});
  reading.profile = worker.take_profile();
  worker.suspend();

  // A disturbance only adds time, so the faster half of the calls counts.
  std::vector<std::vector<double>>& calls = reading.profile.us;
  std::ranges::sort(calls, {}, sum_of);
  calls.resize((calls.size() + 1) / 2);
  reading.kernel_us.resize(reading.profile.kernels.size());
  for (const std::vector<double>& call : calls) {
    for (std::size_t i = 0; i < call.size(); ++i)
      reading.kernel_us[i] += call[i] / static_cast<double>(calls.size());
  }
  reading.profiled_us = sum_of(reading.kernel_us);
  return reading;
}

}  // namespace infermeter::profile_pass
