#include "measure/power/power_log.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"
#include "measure/pass.hpp"

namespace infermeter {
namespace {

bool note_if_changed(std::vector<stats::Tick>& ticks, stats::Tick tick) {
  if (!ticks.empty() && ticks.back().value == tick.value) return false;
  ticks.push_back(tick);
  return true;
}

}  // namespace

PowerLog::PowerLog(std::unique_ptr<Meter> meter, const SensorRequest& request)
    : meter_(std::move(meter)) {
  try {
    sensor_ = meter_->open_sensor(request);
  } catch (const Failure& failure) {
    throw SensorFailure("{}", failure.what());
  }
  channels_.resize(sensor_.channels.size());
  rails_.resize(sensor_.rails.size());
  for (const Rail& rail : sensor_.rails) {
    // A voltage may flicker while the current is stale.
    if (rail.role == Rail::counted) counted_channels_.push_back(rail.channels.back());
  }
}

void PowerLog::poll_every(std::optional<Duration> interval) {
  interval_ = interval;
  update();
}

void PowerLog::update() try {
  const Readings readings = meter_->sample(interval_);
  for (const Reading& reading : readings.changes) note(reading);
  read_until_ = readings.read_until;
  reads_ += readings.reads;
  cpu_time_ += readings.cpu_time;
} catch (const Failure& failure) {
  throw SensorFailure("the sensor {} stopped working: {}", sensor_.name, failure.what());
}

void PowerLog::set_update_period(Duration period) {
  period_ = period;
  reads_ = 0;
  cpu_time_ = {};
}

// The update came at some time since the last read, and no more than a period ago.
void PowerLog::note(const Reading& reading) {
  const bool is_first = channels_.front().empty();
  const Duration time = reading.time - (is_first ? Duration{} : std::min(reading.gap, period_) / 2);
  for (std::size_t channel = 0; channel < channels_.size(); ++channel) {
    if (note_if_changed(channels_[channel], {to_seconds(time), reading.channels.at(channel)}) &&
        std::ranges::count(counted_channels_, channel) > 0)
      last_change_ = time;
  }
  for (std::size_t rail = 0; rail < rails_.size(); ++rail) {
    double value = 1;
    for (const std::size_t channel : sensor_.rails[rail].channels)
      value *= reading.channels[channel];
    note_if_changed(rails_[rail], {to_seconds(time), value});
  }
}

void PowerLog::forget_before(Duration moment) {
  for (auto* all : {&channels_, &rails_}) {
    for (std::vector<stats::Tick>& ticks : *all) {
      const auto later =
          std::ranges::upper_bound(ticks, to_seconds(moment), {}, &stats::Tick::time_s);
      if (later != ticks.begin()) ticks.erase(ticks.begin(), later - 1);
    }
  }
}

// The first reading is no change.
stats::Ticks PowerLog::changes() const {
  const stats::Ticks most = channels_[std::ranges::max(
      counted_channels_, {}, [&](std::size_t channel) { return channels_[channel].size(); })];
  return most.empty() ? most : most.subspan(1);
}

bool PowerLog::covers(Duration moment) const {
  const auto has_ticked = [&](std::size_t channel) {
    return channels_[channel].back().time_s >= to_seconds(moment);
  };
  return read_until_ >= moment &&
         (!sensor_.counts_energy || std::ranges::all_of(counted_channels_, has_ticked));
}

void PowerLog::throw_stuck(Duration since, Duration waited) const {
  std::vector<std::string> still;
  for (const std::size_t channel : counted_channels_) {
    const std::vector<stats::Tick>& ticks = channels_[channel];
    if (ticks.size() < 2 || ticks.back().time_s <= to_seconds(since))
      still.push_back(sensor_.channels[channel]);
  }
  throw SensorFailure(
      "the sensor {} is stuck: {} did not change in {}, whatever the load; check its driver, or "
      "choose another with --sensor or --meter",
      sensor_.name, join(still), format_time_span(waited));
}

std::optional<double> PowerLog::rail_watts(std::size_t rail, Duration from, Duration to) const {
  const std::vector<stats::Tick>& ticks = rails_.at(rail);
  if (sensor_.counts_energy) return stats::counter_rate(ticks, to_seconds(from), to_seconds(to));
  if (ticks.empty()) return std::nullopt;
  return stats::held_mean(ticks, to_seconds(from), to_seconds(to));
}

std::optional<double> PowerLog::total_watts(Duration from, Duration to) const {
  double total = 0;
  for (std::size_t rail = 0; rail < rails_.size(); ++rail) {
    if (sensor_.rails[rail].role != Rail::counted) continue;
    const std::optional<double> watts = rail_watts(rail, from, to);
    if (!watts) return std::nullopt;
    total += *watts;
  }
  return total;
}

}  // namespace infermeter
