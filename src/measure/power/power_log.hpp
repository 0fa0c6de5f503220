#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "stats/signal.hpp"
#include "worker/meter.hpp"

namespace infermeter {

// What one sensor has read over time. Whatever fails throws SensorFailure.
class PowerLog {
 public:
  PowerLog(std::unique_ptr<Meter> meter, const SensorRequest& request);

  const SensorDescription& sensor() const { return sensor_; }

  // Without an interval, the sensor is left alone.
  void poll_every(std::optional<Duration> interval);
  // Fetches the new readings.
  void update();
  void set_update_period(Duration period);
  void forget_before(Duration moment);
  // This counts the reads since the period was set.
  Duration cpu_time_per_read() const { return cpu_time_ / std::max<std::int64_t>(reads_, 1); }

  // The changes of the total's channel that has had the most.
  stats::Ticks changes() const;
  Duration last_change() const { return last_change_; }
  // Whether the total is known up to this moment.
  bool covers(Duration moment) const;
  // Names the total's channels that have not changed since the moment.
  [[noreturn]] void throw_stuck(Duration since, Duration waited) const;

  // These return mean power. A counter gives none unless it has ticked before and after.
  std::optional<double> rail_watts(std::size_t rail, Duration from, Duration to) const;
  std::optional<double> total_watts(Duration from, Duration to) const;

 private:
  void note(const Reading& reading);

  std::unique_ptr<Meter> meter_;
  SensorDescription sensor_;
  std::vector<std::size_t> counted_channels_;
  std::optional<Duration> interval_;
  Duration period_ = Duration::max();
  std::vector<std::vector<stats::Tick>> channels_;
  std::vector<std::vector<stats::Tick>> rails_;
  Duration last_change_{};
  Duration read_until_{};
  std::int64_t reads_ = 0;
  Duration cpu_time_{};
};

}  // namespace infermeter
