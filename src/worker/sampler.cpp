#include "worker/sampler.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace infermeter {
namespace {

// A read fails now and then on a shared bus, or while a file is being rewritten.
constexpr Duration longest_outage = std::chrono::milliseconds(500);

}  // namespace

std::vector<SensorDescription> Sampler::find_sensors(const std::string& sysfs) {
  std::vector<SensorDescription> found;
  for (const auto& sensor : find_power_sensors(sysfs)) found.push_back(sensor->description);
  return found;
}

SensorDescription Sampler::open_sensor(const SensorRequest& request) {
  if (sensor_) throw Failure("a sensor is open already");
  sensor_ = choose_power_sensor(request);
  thread_ = std::jthread([this](const std::stop_token& stop) { keep_reading(stop); });
  return sensor_->description;
}

Readings Sampler::sample(std::optional<Duration> interval) {
  const std::scoped_lock lock(mutex_);
  if (failure_) throw Failure("{}", *failure_);
  if (std::exchange(interval_, interval) != interval) interval_changed_.notify_one();
  const Duration cpu_time = system_clock().cpu_time();
  untold_.cpu_time = cpu_time - std::exchange(cpu_time_told_, cpu_time);
  return std::exchange(untold_, {.read_until = untold_.read_until});
}

void Sampler::keep_reading(const std::stop_token& stop) {
  Clock& clock = system_clock();
  Duration failing_since = Duration::max();
  std::unique_lock lock(mutex_);
  while (interval_changed_.wait(lock, stop, [&] { return interval_.has_value(); }) &&
         !stop.stop_requested()) {
    const Duration interval = *interval_;
    lock.unlock();
    const Duration start = clock.now();
    try {
      std::vector<double> channels = sensor_->read();
      const Duration middle = (start + clock.now()) / 2;
      lock.lock();
      note(middle, std::move(channels));
      failing_since = Duration::max();
    } catch (const Failure& failure) {
      lock.lock();
      failing_since = std::min(failing_since, start);
      if (start - failing_since > longest_outage && !failure_) failure_ = failure.what();
    }
    interval_changed_.wait_for(lock, stop, interval, [&] { return interval_ != interval; });
  }
}

void Sampler::note(Duration time, std::vector<double> channels) {
  const Duration gap = time - std::exchange(untold_.read_until, time);
  ++untold_.reads;
  if (channels == latest_) return;
  latest_ = channels;
  untold_.changes.push_back({time, gap, std::move(channels)});
}

}  // namespace infermeter
