#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "measure/power/wattmeter.hpp"
#include "measure/rounds.hpp"
#include "passes/energy/energy.hpp"
#include "stats/interval.hpp"

namespace infermeter::energy_pass {
namespace {

constexpr int budgets_for_energy = 3;
constexpr int most_trace_steps = 300;
constexpr Duration shortest_trace_step = std::chrono::milliseconds(25);
constexpr Duration oldest_idle_level = std::chrono::seconds(30);

TraceMark mark_of(const char* load, const PowerLevel& level, Duration origin) {
  return {load, to_seconds(level.window.start - origin), to_seconds(level.window.end - origin)};
}

// Adds windows that still lack their idle power. The trace starts at `origin`.
void add_windows(Observation& seen, Duration origin, Wattmeter& meter, LoadGenerator& model,
                 const Method& method, const Subject& subject) {
  for (const bool paced : {false, true}) {
    if (paced && !method.pace) continue;
    const PowerLevel level = meter.steady_level(model, paced ? Load::paced : Load::tight);
    seen.sensor.trace.marks.push_back(mark_of(paced ? "paced" : "tight", level, origin));
    seen.windows.push_back({.source = meter.log().sensor().name,
                            .paced = paced,
                            .seconds = to_seconds(level.window.wall_time),
                            .calls = level.window.calls,
                            .settling_s = to_seconds(level.settling),
                            .settled = level.settled,
                            .watts = level.watts,
                            .rail_watts = level.rails});
    if (paced || !subject.generation) continue;
    const PowerLevel prompts = meter.steady_level(model, Load::prompts);
    seen.sensor.trace.marks.push_back(mark_of("prompts", prompts, origin));
    EnergyWindow& window = seen.windows.back();
    window.prompt_seconds = to_seconds(level.window.prompt_time);
    window.prompt_watts = prompts.watts;
    window.settled = window.settled && prompts.settled;
  }
}

void add_idle(Observation& seen, const PowerLevel& idle, double doubt_watts) {
  for (EnergyWindow& window : seen.windows) {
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

std::vector<double> tight_mj(const Observation& seen) {
  std::vector<double> mj;
  for (const EnergyWindow& window : seen.windows) {
    if (!window.paced) mj.push_back(window.watts * window.ms_per_call());
  }
  return mj;
}

// Adds the sensor's description, and its trace up to the last mark.
void add_sensor(Observation& seen, Wattmeter& meter, Duration origin) {
  const PowerLog& log = meter.log();
  Energy& energy = seen.sensor;
  energy.source = log.sensor().name;
  energy.covers = log.sensor().covers;
  energy.update_period_ms = to_ms(meter.update_period());
  energy.sampler = {to_ms(meter.interval()),
                    to_ms(log.cpu_time_per_read()) / to_ms(meter.interval())};
  for (const Rail& rail : log.sensor().rails) energy.rails.push_back({rail.name, rail.role});

  const Duration length = from_seconds(energy.trace.marks.back().to_s);
  const Duration step =
      std::max({meter.update_period(), shortest_trace_step, length / most_trace_steps});
  energy.trace.step_s = to_seconds(step);
  for (Duration from = origin; from + step <= origin + length; from += step) {
    const std::optional<double> watts = log.total_watts(from, from + step);
    // Microwatts keep the record short.
    energy.trace.watts.push_back(watts ? std::optional(std::round(*watts * 1e6) / 1e6)
                                       : std::nullopt);
  }
}

// Takes windows of each subject by turns, each in a fresh worker, between two windows of idleness.
class InterleavedWindows {
 public:
  InterleavedWindows(const PassContext& context, Measurements all)
      : context_(context),
        method_(context.job.method),
        clock_(context.testbed.clock),
        all_(all),
        meter_(context.job, context.testbed),
        seen_(all.size()) {
    for (std::size_t i = 1; i < all.size(); ++i) seen_[i].ratios.emplace();
  }

  void run() {
    const Duration start = clock_.now();
    std::optional<PowerLevel> before = idle_level();
    if (!before) return;
    const Duration first_idleness = clock_.now() - start;
    const auto take = [&](int round) {
      take_round(round);
      if (meter_.was_too_soon(*before)) before = idle_level();
    };
    const auto review = [&](stats::Progress& progress) {
      progress.is_answered = are_all_known(progress.rounds);
      progress.elapsed += first_idleness;
      // The last idleness takes as long as one subject's window.
      progress.next_round += progress.next_round / std::ssize(all_);
    };
    run_rounds({.label = name,
                .budget = budgets_for_energy * method_.budget * std::ssize(all_),
                .take = take,
                .all_failed = [&] { return std::ranges::all_of(all_, has_stopped); },
                .review = review},
               clock_, context_.on_progress);
    const std::optional<PowerLevel> after = idle_level();
    for (std::size_t i = 0; after && i < all_.size(); ++i) {
      std::vector<TraceMark>& marks = seen_[i].sensor.trace.marks;
      marks.insert(marks.begin(), mark_of("idle", before.value(), origin_));
      marks.push_back(mark_of("idle", *after, origin_));
      add_idle(seen_[i], mean_of(*before, *after), std::fabs(before->watts - after->watts) / 2);
      add_sensor(seen_[i], meter_, origin_);
      all_[i].observe(name, seen_[i]);
    }
  }

 private:
  static bool has_stopped(const Measurement& one) { return one.has_failed(name); }

  void with_model(std::size_t subject, bool fresh,
                  const std::function<void(LoadGenerator&)>& step) {
    all_[subject].attempt(name, [&] {
      if (fresh || !worker_ || loaded_ != subject) {
        worker_.reset();
        worker_ = launch_warm(all_[subject].subject, method_, context_.testbed);
        loaded_ = subject;
      }
      LoadGenerator model(*worker_, clock_, method_.pace, seen_[subject].windows.size());
      step(model);
    });
  }

  // A model stays loaded, since a GPU that holds none may fall into a deeper sleep.
  std::optional<PowerLevel> idle_level() {
    std::optional<PowerLevel> level;
    for (std::size_t tried = 0, first = loaded_; tried < all_.size() && !level; ++tried) {
      with_model((first + tried) % all_.size(), false, [&](LoadGenerator& model) {
        meter_.start(model);
        if (origin_ == Duration{}) origin_ = clock_.now();
        level = meter_.steady_level(model, Load::idle);
      });
    }
    return level;
  }

  void take_round(int round) {
    for_each_in_turn(all_, round, [&](const Measurement& one) {
      const std::size_t i = &one - all_.data();
      with_model(i, !seen_[i].windows.empty(), [&](LoadGenerator& model) {
        add_windows(seen_[i], origin_, meter_, model, method_, one.subject);
      });
    });
    for (std::size_t i = 1; i < all_.size(); ++i) {
      const std::size_t baseline = all_[i].subject.baseline;
      if (has_stopped(all_[i]) || has_stopped(all_[baseline])) continue;
      seen_[i].ratios->push_back(tight_mj(seen_[i]).back() / tight_mj(seen_[baseline]).back());
    }
  }

  bool are_all_known(int rounds) const {
    return rounds >= stats::fewest_rounds && std::ranges::all_of(all_, [&](const Measurement& one) {
             if (has_stopped(one)) return true;
             const stats::Interval mj = stats::mean_interval(tight_mj(seen_[&one - all_.data()]));
             return stats::has_converged(rounds, mj.relative_half_width(), method_.tolerance);
           });
  }

  const PassContext& context_;
  const Method& method_;
  Clock& clock_;
  Measurements all_;
  Wattmeter meter_;
  std::vector<Observation> seen_;
  Duration origin_{};
  std::unique_ptr<WorkerClient> worker_;
  std::size_t loaded_ = 0;  // The worker holds the subject at this position.
};

class EnergyPass final : public Pass {
 public:
  // Opens the sensor now, so that a missing sensor fails before any timing.
  explicit EnergyPass(const PassContext& context)
      : Pass(context), meter_(std::in_place, context.job, testbed_) {
    if (!context.job.visits) meter_.reset();
  }

  void run(Measurements all) override try {
    InterleavedWindows(context_, all).run();
  } catch (const SensorFailure& failure) {
    for (Measurement& one : all)
      one.visit.failed_passes.try_emplace(name, one_line(failure.what()));
  }

  // Each visit has one window, and now and then one of idleness.
  void visit(Measurement& one) override {
    if (one.visit.error) return;
    try {
      if (fault_) throw SensorFailure("{}", *fault_);
      one.attempt(name, [&] { one.observe(name, take_window(one.subject, *one.worker.process)); });
      // The sampler must not run during the next visit's latency, even if this one has failed.
      meter_->pause();
    } catch (const SensorFailure& failure) {
      fault_ = one.visit.failed_passes[name] = one_line(failure.what());
      meter_.reset();
    }
  }

 private:
  Observation take_window(const Subject& subject, WorkerClient& worker) {
    LoadGenerator model(worker, testbed_.clock, method_.pace, testbed_.clock.now().count());
    meter_->start(model);
    const Duration origin = testbed_.clock.now();
    Observation seen;
    const auto take_idle_level = [&] {
      idle_ = meter_->steady_level(model, Load::idle);
      seen.sensor.trace.marks.push_back(mark_of("idle", *idle_, origin));
    };
    if (const auto earlier = idle_; !earlier || origin - earlier->window.end > oldest_idle_level) {
      take_idle_level();
      if (earlier) idle_doubt_watts_ = std::fabs(idle_->watts - earlier->watts) / 2;
    }
    add_windows(seen, origin, *meter_, model, method_, subject);
    if (meter_->was_too_soon(*idle_)) take_idle_level();
    add_idle(seen, *idle_, idle_doubt_watts_);
    add_sensor(seen, *meter_, origin);
    meter_->log().forget_before(testbed_.clock.now());
    worker.suspend();
    return seen;
  }

  std::optional<Wattmeter> meter_;
  std::optional<std::string> fault_;  // The sensor was given up for this, for the rest of the job.
  std::optional<PowerLevel> idle_;
  double idle_doubt_watts_ = 0;
};

std::string required(const std::string& text, const char* what) {
  if (trimmed(text).empty()) throw BadInput("it needs {}", what);
  return trimmed(text);
}

void read_sensor(Method& method, const std::string& text) {
  method.sensor = required(text, "a name");
}
void read_meter(Method& method, const std::string& text) {
  method.meter = required(text, "a command");
}

void settle(Method& method, const Row& /*devices*/) {
  if (method.sensor && method.meter) throw BadInput("choose one of --sensor and --meter");
  if (method.sensor == "meter") throw BadInput("an external meter is given as --meter COMMAND");
  if (method.sensor || method.meter) method.passes[name] = true;
}

}  // namespace

PassSpec spec() {
  using enum Shown;
  return {
      .name = name,
      .position = 1,
      .options = {{"--energy", "", "Also measure the energy of a call", name},
                  {"--sensor", "NAME", "The same, with one that `infermeter devices` lists", "",
                   read_sensor},
                  {"--meter", "COMMAND", "The same, with a command that prints watts, a line each",
                   "", read_meter, false}},
      .settle = settle,
      .identity =
          [](const Subject& /*any*/, const Method& method) {
            return Json::array({name, method.sensor, method.meter});
          },
      .needs_power_sensor = true,
      .activity = "measure energy (--energy)",
      .start = start_pass<EnergyPass>,
      .summarise = summarise,
      .section_types = {{name, through_type<Energy>},
                        {"energy_windows", through_type<std::vector<EnergyWindow>>}},
      .figures = {{"energy_mj", in_section(name, "/mj_per_inference"), on_page, name, Unit::mj},
                  {"energy_ci_low_mj", in_section(name, "/ci_low"), on_page},
                  {"energy_ci_high_mj", in_section(name, "/ci_high"), on_page},
                  {"above_idle_mj", in_section(name, "/above_idle_mj"), on_page},
                  {"mean_watts", in_section(name, "/mean_watts"), on_page},
                  {"idle_watts", in_section(name, "/idle_watts")},
                  {"energy_source", in_section(name, "/source"), on_page}},
      .estimate = estimate,
      .describe = describe,
      .tabulate = tabulate,
      .chart = chart};
}

}  // namespace infermeter::energy_pass
