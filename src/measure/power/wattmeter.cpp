#include "measure/power/wattmeter.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "base/units.hpp"
#include "measure/power/period_probe.hpp"

namespace infermeter {
namespace {

using namespace std::chrono_literals;

constexpr int updates_to_settle = 3;
constexpr Duration shortest_settling = 300ms;
constexpr int updates_per_window = 10;
constexpr Duration shortest_window = 1s;
constexpr int most_windows_to_settle = 8;
constexpr int parts_per_window = 8;

}  // namespace

// A counter's rate rests on the times of its ticks, and a gauge's mean hardly does.
Duration polling_interval(Duration update_period, bool counts_energy, Duration cpu_time_per_read) {
  return std::clamp<Duration>(update_period / (counts_energy ? 10 : 4),
                              std::clamp<Duration>(200 * cpu_time_per_read, 10ms, 25ms), 250ms);
}

Wattmeter::Wattmeter(const Job& job, const Testbed& testbed)
    : clock_(testbed.clock),
      log_(testbed.start_meter(),
           {job.sysfs, devices_of(job), job.method.sensor, job.method.meter}) {}

void Wattmeter::start(LoadGenerator& model) {
  if (!period_) {
    PeriodProbe probe(log_, clock_);
    stir_until(
        [&](bool busy, Duration length) { model.keep(busy ? Load::tight : Load::idle, length); },
        [&] { return (period_ = probe.period()).has_value(); });
    interval_ = polling_interval(*period_, log_.sensor().counts_energy, log_.cpu_time_per_read());
    log_.poll_every(interval_);
    log_.set_update_period(*period_);
  }
  log_.poll_every(interval_);
}

void Wattmeter::pause() {
  log_.poll_every(std::nullopt);
  rest_.reset();
}

Duration Wattmeter::settling_time() const {
  return std::max({updates_to_settle * period_.value(), shortest_settling, lag_.value_or(0ns)});
}

Duration Wattmeter::stuck_after() const {
  return std::max(log_.sensor().stuck_after, 2 * settling_time());
}

// A window in which the level still moves counts as settling: many sensors average over a time
// that is longer than their period.
PowerLevel Wattmeter::steady_level(LoadGenerator& model, Load load) {
  const Duration start = model.keep(load, settling_time()).start;
  // Without a tick under this load, a counter's rise would include the load before.
  if (log_.sensor().counts_energy) read_past(model, load, start);
  PowerLevel level;
  for (int attempt = 0; attempt < most_windows_to_settle && !level.settled; ++attempt) {
    level.window = model.keep(load, std::max(updates_per_window * *period_, shortest_window));
    read_past(model, load, level.window.end);
    level.settled = !is_moving(level.window, load) &&
                    (log_.last_change() > level.window.start || comes_back(model, load));
    if (level.settled && load == Load::tight && rest_ && !lag_) lag_ = lag_before(level.window);
    level.settled = level.settled && level.window.start - start >= settling_time();
  }
  const Block& window = level.window;
  level.settling = window.start - start;
  level.watts = log_.total_watts(window.start, window.end).value();
  rest_ = load == Load::idle ? std::optional(Rest{clock_.now(), level.watts}) : std::nullopt;
  require_alive(model, load, window.end);
  if (level.watts < 0 || (level.watts == 0 && load != Load::idle)) {
    throw SensorFailure("the sensor {} reads {} from {}, so it does not measure this work",
                        log_.sensor().name, format_watts(level.watts),
                        join(log_.sensor().channels));
  }
  for (std::size_t rail = 0; rail < log_.sensor().rails.size(); ++rail)
    level.rails.push_back(log_.rail_watts(rail, window.start, window.end));
  return level;
}

// A gauge that held still through a window may have been frozen at another load's value. So it must
// leave that value, and return to it.
bool Wattmeter::comes_back(LoadGenerator& model, Load load) {
  constexpr double tolerance = 0.02;
  const auto latest_watts = [&] {
    return log_.total_watts(clock_.now(), clock_.now() + interval_).value();
  };
  const double held = latest_watts();
  const auto is_there = [&] {
    log_.update();
    return std::fabs(latest_watts() - held) <= tolerance * held;
  };
  require_alive(model, load, clock_.now());
  if (is_there()) model.keep(load, settling_time());
  for (const Duration start = clock_.now(); !is_there(); model.keep(load, interval_)) {
    if (clock_.now() - start > stuck_after()) return false;
  }
  // It may only have passed through.
  model.keep(load, *period_ + interval_);
  return is_there();
}

// A short pause makes a flat dip in a moving average, which no later window could tell from a
// level. So the step from rest to work shows how long the sensor remembers.
Duration Wattmeter::lag_before(const Block& window) const {
  const Rest& rest = rest_.value();
  const double risen_watts =
      std::lerp(rest.watts, log_.total_watts(window.start, window.end).value(), 0.9);
  Duration lag{};
  while (rest.end + lag < window.start &&
         log_.total_watts(rest.end + lag, rest.end + lag + *period_) < risen_watts)
    lag += interval_;
  return lag < settling_time() ? lag : lag * 5 / 4 + *period_;
}

// Power rises and falls within a frame, so each part is a whole number of frames.
bool Wattmeter::is_moving(const Block& window, Load load) const {
  const std::int64_t frames = load == Load::paced ? window.calls : parts_per_window;
  const Duration frame = (window.end - window.start) / frames;
  const Duration part = frame * std::max<std::int64_t>(frames / parts_per_window, 1);
  std::vector<double> levels;
  for (Duration from = window.start; from + part <= window.end; from += part)
    levels.push_back(log_.total_watts(from, from + part).value());
  return levels.size() >= 4 && stats::is_moving(levels);
}

void Wattmeter::read_past(LoadGenerator& model, Load load, Duration moment) {
  for (log_.update(); !log_.covers(moment); log_.update()) {
    if (clock_.now() - moment > stuck_after()) log_.throw_stuck(moment, stuck_after());
    model.keep(load, interval_);
  }
}

void Wattmeter::require_alive(LoadGenerator& model, Load load, Duration moment) {
  const Duration lately = moment - 2 * (*period_ + interval_);
  const Duration start = clock_.now();
  while (log_.last_change() < lately) {
    const Duration waited = clock_.now() - start;
    if (waited > stuck_after()) log_.throw_stuck(lately, stuck_after());
    const bool busy = (load != Load::idle && load != Load::paced) == (waited > stuck_after() / 2);
    model.keep(busy ? Load::tight : Load::idle, interval_);
    log_.update();
  }
}

}  // namespace infermeter
