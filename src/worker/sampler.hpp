#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "worker/meter.hpp"

namespace infermeter {

// This meter reads a sensor of this machine on a thread of its own.
class Sampler final : public Meter {
 public:
  std::vector<SensorDescription> find_sensors(const std::string& sysfs) override;
  SensorDescription open_sensor(const SensorRequest& request) override;
  Readings sample(std::optional<Duration> interval) override;

 private:
  void keep_reading(const std::stop_token& stop);
  void note(Duration time, std::vector<double> channels);

  std::unique_ptr<PowerSensor> sensor_;
  std::mutex mutex_;
  std::condition_variable_any interval_changed_;
  std::optional<Duration> interval_;
  Readings untold_;
  std::vector<double> latest_;
  std::optional<std::string> failure_;
  Duration cpu_time_told_{};
  std::jthread thread_;
};

}  // namespace infermeter
