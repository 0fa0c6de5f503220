#include "measure/power/period_probe.hpp"

#include <algorithm>
#include <cmath>

#include "base/random.hpp"

namespace infermeter {
namespace {

using namespace std::chrono_literals;

constexpr Duration probing_interval = 500us;

bool are_evenly_spaced(stats::Ticks ticks, double period_s) {
  const auto is_odd = [&](const stats::Tick& a, const stats::Tick& b) {
    return std::fabs(b.time_s - a.time_s - period_s) > period_s / 4;
  };
  return std::ranges::adjacent_find(ticks, is_odd) == ticks.end();
}

}  // namespace

PeriodProbe::PeriodProbe(PowerLog& log, Clock& clock)
    : log_(log), clock_(clock), start_(clock.now()) {
  log_.poll_every(probing_interval);
}

std::optional<Duration> PeriodProbe::period() {
  log_.update();
  const Duration stuck_after = log_.sensor().stuck_after;
  const Duration quiet_since = std::max(log_.last_change(), start_);
  if (clock_.now() - quiet_since > stuck_after) log_.throw_stuck(quiet_since, stuck_after);
  const stats::Ticks changes = log_.changes();
  if (changes.size() < 4) return std::nullopt;
  const double period_s = stats::update_period_s(changes);
  // Uneven gaps mean that some updates repeated the value, and the period shows only in many.
  const bool is_clear =
      changes.size() > 12 || (changes.size() > 5 && are_evenly_spaced(changes, period_s));
  if (!is_clear && clock_.now() - start_ < stuck_after) return std::nullopt;
  return from_seconds(period_s);
}

void stir_until(const std::function<void(bool busy, Duration length)>& keep,
                const std::function<bool()>& done) {
  Random random(0);
  double spent_s = 0;
  for (bool busy = true; !done(); busy = !busy) {
    // A slow sensor would average short turns away.
    const double length_s = std::max(0.12, spent_s / 8) * (0.2 + 0.8 * random.uniform());
    keep(busy, from_seconds(length_s));
    spent_s += length_s;
  }
}

}  // namespace infermeter
