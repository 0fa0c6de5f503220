#include "passes/energy/windows.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "stats/interval.hpp"
#include "stats/stopping.hpp"

namespace infermeter {
namespace {

constexpr int budgets_for_energy = 3;
constexpr Duration oldest_idle_level = std::chrono::seconds(30);

TraceMark mark_of(const char* load, const PowerLevel& level, Duration origin) {
  return {load, to_seconds(level.window.start - origin), to_seconds(level.window.end - origin)};
}

// Without their idle power. `origin` is that of the trace.
void add_windows(Observations& seen, std::vector<TraceMark>& marks, Duration origin,
                 Wattmeter& meter, Workload& model, const Method& method) {
  for (const bool paced : {false, true}) {
    if (paced && !method.pace) continue;
    const PowerLevel level = meter.steady_level(model, paced ? Load::paced : Load::tight);
    marks.push_back(mark_of(paced ? "paced" : "tight", level, origin));
    seen.energy_windows.push_back({.source = meter.log().sensor().name,
                                   .paced = paced,
                                   .seconds = to_seconds(level.window.wall_time),
                                   .calls = level.window.calls,
                                   .settling_s = to_seconds(level.settling),
                                   .settled = level.settled,
                                   .watts = level.watts,
                                   .rail_watts = level.rails});
  }
}

void add_idle(Observations& seen, const PowerLevel& idle, double doubt_watts) {
  for (EnergyWindow& window : seen.energy_windows) {
    window.idle_watts = idle.watts;
    window.idle_doubt_watts = doubt_watts;
    window.idle_rail_watts = idle.rails;
    window.settled = window.settled && idle.settled;
  }
}

PowerLevel mean_of(PowerLevel a, const PowerLevel& b) {
  a.watts = (a.watts + b.watts) / 2;
  a.settled = a.settled && b.settled;
  for (std::size_t rail = 0; rail < a.rails.size(); ++rail) {
    std::optional<double>& watts = a.rails[rail];
    watts = watts && b.rails[rail] ? std::optional((*watts + *b.rails[rail]) / 2) : std::nullopt;
  }
  return a;
}

std::vector<double> tight_mj(const Observations& seen) {
  std::vector<double> mj;
  for (const EnergyWindow& window : seen.energy_windows) {
    if (!window.paced) mj.push_back(window.watts * window.ms_per_call());
  }
  return mj;
}

class EnergyPass {
 public:
  EnergyPass(const Job& job, const Testbed& testbed, std::vector<Observations>& all)
      : job_(job),
        testbed_(testbed),
        all_(all),
        meter_(job, testbed),
        budget_(budgets_for_energy * job.method.budget * std::ssize(all)),
        start_(testbed.clock.now()),
        marks_(all.size()) {}

  void run(const ProgressListener& on_progress) {
    std::optional<PowerLevel> before = idle_level();
    if (!before) return;
    const Duration first_round = elapsed();
    for (int rounds = 0; !is_finished(rounds, first_round); ++rounds) {
      on_progress({rounds, to_ms(elapsed()) / to_ms(budget_), "energy"});
      run_round(rounds % 2 == 0);
      if (meter_.was_too_soon(*before)) before = idle_level();
      if (!before) return;
    }
    const std::optional<PowerLevel> after = idle_level();
    if (!after) return;
    for (std::size_t side = 0; side < all_.size(); ++side) {
      Observations& seen = all_[side];
      add_idle(seen, mean_of(*before, *after), std::fabs(before->watts - after->watts) / 2);
      seen.energy = meter_.describe();
      seen.energy->trace = meter_.trace(origin_, after->window.end);
      marks_[side].insert(marks_[side].begin(), mark_of("idle", *before, origin_));
      marks_[side].push_back(mark_of("idle", *after, origin_));
      seen.energy->trace.marks = marks_[side];
    }
  }

 private:
  Duration elapsed() const { return testbed_.clock.now() - start_; }

  void with_model(std::size_t side, bool fresh, const std::function<void(Workload&)>& step) {
    attempt_pass(all_[side], "energy", [&] {
      if (fresh || !worker_ || loaded_side_ != side) {
        worker_.reset();
        worker_ = launch_warm(job_.subjects[side], job_.method, testbed_);
        loaded_side_ = side;
      }
      Workload model(*worker_, testbed_.clock, job_.method.pace);
      step(model);
    });
  }

  // With a model loaded, since a GPU that holds none may fall into a deeper sleep.
  std::optional<PowerLevel> idle_level() {
    std::optional<PowerLevel> level;
    for (std::size_t tried = 0, first = loaded_side_; tried < all_.size() && !level; ++tried) {
      with_model((first + tried) % all_.size(), false, [&](Workload& model) {
        meter_.start(model);
        if (origin_ == Duration{}) origin_ = testbed_.clock.now();
        level = meter_.steady_level(model, Load::idle);
      });
    }
    return level;
  }

  // Forwards and backwards by turns, so that warming up favours no side.
  void run_round(bool forwards) {
    for (std::size_t turn = 0; turn < all_.size(); ++turn) {
      const std::size_t side = forwards ? turn : all_.size() - 1 - turn;
      with_model(side, !all_[side].energy_windows.empty(), [&](Workload& model) {
        add_windows(all_[side], marks_[side], origin_, meter_, model, job_.method);
      });
    }
    for (std::size_t side = 1; side < all_.size(); ++side) {
      const Observations& baseline = all_[job_.subjects[side].baseline];
      if (all_[side].has_failed("energy") || baseline.has_failed("energy")) continue;
      all_[side].energy_ratios.push_back(tight_mj(all_[side]).back() / tight_mj(baseline).back());
    }
  }

  bool is_finished(int rounds, Duration first_round) const {
    const auto failed = [](const Observations& seen) { return seen.has_failed("energy"); };
    if (std::ranges::all_of(all_, failed)) return true;
    if (rounds < stats::fewest_rounds) return false;
    const auto is_known = [&](const Observations& seen) {
      return failed(seen) || stats::has_converged(
                                 rounds, stats::mean_interval(tight_mj(seen)).relative_half_width(),
                                 job_.method.tolerance);
    };
    // Idleness takes as long as one subject's window.
    const Duration round = (elapsed() - first_round) / rounds;
    return stats::should_stop({.rounds = rounds,
                               .within_tolerance = std::ranges::all_of(all_, is_known),
                               .elapsed = elapsed(),
                               .next_round = round + round / std::ssize(all_)},
                              budget_);
  }

  const Job& job_;
  const Testbed& testbed_;
  std::vector<Observations>& all_;
  Wattmeter meter_;
  Duration budget_;
  Duration start_;
  Duration origin_{};
  std::vector<std::vector<TraceMark>> marks_;
  std::unique_ptr<WorkerClient> worker_;
  std::size_t loaded_side_ = 0;
};

}  // namespace

void require_sensor(const Job& job, const Testbed& testbed) {
  const Wattmeter opened(job, testbed);
}

void measure_energy(const Job& job, const Testbed& testbed, std::vector<Observations>& all,
                    const ProgressListener& on_progress) try {
  EnergyPass(job, testbed, all).run(on_progress);
} catch (const SensorFailure& failure) {
  for (Observations& seen : all) seen.failed_passes.try_emplace("energy", one_line(failure.what()));
}

VisitEnergy::VisitEnergy(const Job& job, const Testbed& testbed)
    : method_(job.method), clock_(testbed.clock), meter_(std::in_place, job, testbed) {}

void VisitEnergy::add_to(Observations& visit, Workload& model) {
  try {
    if (fault_) throw SensorFailure("{}", *fault_);
    attempt_pass(visit, "energy", [&] { add_window(visit, model); });
    // The sampler must not run during the next visit's latency, even if this one has failed.
    meter_->pause();
  } catch (const SensorFailure& failure) {
    fault_ = visit.failed_passes["energy"] = one_line(failure.what());
    meter_.reset();
  }
}

void VisitEnergy::add_window(Observations& visit, Workload& model) {
  meter_->start(model);
  const Duration origin = clock_.now();
  std::vector<TraceMark> marks;
  if (!idle_ || origin - idle_->window.end > oldest_idle_level) {
    const PowerLevel idle = meter_->steady_level(model, Load::idle);
    if (idle_) idle_doubt_watts_ = std::fabs(idle.watts - idle_->watts) / 2;
    idle_ = idle;
    marks.push_back(mark_of("idle", idle, origin));
  }
  add_windows(visit, marks, origin, *meter_, model, method_);
  if (meter_->was_too_soon(*idle_)) {
    idle_ = meter_->steady_level(model, Load::idle);
    marks.push_back(mark_of("idle", *idle_, origin));
  }
  add_idle(visit, *idle_, idle_doubt_watts_);
  visit.energy = meter_->describe();
  visit.energy->trace = meter_->trace(origin, origin + from_seconds(marks.back().to_s));
  visit.energy->trace.marks = marks;
  meter_->log().forget_before(clock_.now());
}

}  // namespace infermeter
