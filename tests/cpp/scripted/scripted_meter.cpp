#include <cmath>

#include "scripted/world.hpp"

namespace infermeter::scripted {
namespace {

class ScriptedMeter final : public Meter {
 public:
  explicit ScriptedMeter(const World& world) : world_(world), sensor_(world.machine.sensor) {}

  std::vector<SensorDescription> find_sensors(const std::string& /*sysfs*/) override { return {}; }

  SensorDescription open_sensor(const SensorRequest& /*request*/) override {
    if (!sensor_) throw Failure("there is no power sensor");
    return {
        "scripted",    "all", Reach::machine, sensor_->counts_energy, {{"all", Rail::counted, {0}}},
        {"the script"}};
  }

  // The reads that a thread would have made since the last call.
  Readings sample(std::optional<Duration> interval) override {
    Readings readings;
    for (; interval_ && next_read_ <= world_.time; next_read_ += *interval_) {
      const double value = value_at(to_seconds(next_read_));
      if (value != std::exchange(latest_, value))
        readings.changes.push_back({next_read_, next_read_ - last_read_, {value}});
      last_read_ = next_read_;
      ++readings.reads;
    }
    if (interval != std::exchange(interval_, interval)) next_read_ = world_.time;
    readings.read_until = last_read_;
    return readings;
  }

 private:
  double joules_at(double time_s) const {
    if (time_s <= 0) return time_s * world_.machine.idle_watts;
    const auto next = std::ranges::lower_bound(world_.joules, time_s, {}, &stats::Tick::time_s);
    const stats::Tick& last = *(next - 1);
    return std::lerp(last.value, next->value,
                     (time_s - last.time_s) / (next->time_s - last.time_s));
  }

  double value_at(double time_s) const {
    const Sensor& sensor = sensor_.value();
    double until_s = std::max(time_s - sensor.delay_s, 0.0);
    if (until_s < sensor.stuck_from_s + sensor.stuck_for_s)
      until_s = std::min(until_s, sensor.stuck_from_s);
    const double updated_s = until_s - std::fmod(until_s, sensor.period_s);
    if (sensor.counts_energy) return std::round(joules_at(updated_s) * 1e6) / 1e6;
    const double span_s = sensor.averaging_s.value_or(sensor.period_s);
    return std::round((joules_at(updated_s) - joules_at(updated_s - span_s)) / span_s * 1e3) / 1e3;
  }

  const World& world_;
  std::optional<Sensor> sensor_;
  std::optional<Duration> interval_;
  Duration next_read_{};
  Duration last_read_{};
  std::optional<double> latest_;
};

}  // namespace

std::unique_ptr<Meter> start_scripted_meter(const World& world) {
  return std::make_unique<ScriptedMeter>(world);
}

}  // namespace infermeter::scripted
