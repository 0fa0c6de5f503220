#include "sensors/power/file_sensor.hpp"

#include "base/error.hpp"

namespace infermeter {

void FileSensor::add_rail(std::string name, std::string role,
                          const std::vector<SensorFile>& files) {
  Rail& rail = description.rails.emplace_back(Rail{std::move(name), std::move(role)});
  for (const SensorFile& file : files) {
    rail.channels.push_back(channels_.size());
    channels_.push_back({file});
    description.channels.push_back(file.path.string());
  }
}

std::vector<double> FileSensor::read() {
  std::vector<double> values;
  values.reserve(channels_.size());
  for (Channel& channel : channels_) {
    std::int64_t value = sysfs::read_number(channel.file.path);
    if (description.counts_energy) value = count_on(channel, value);
    values.push_back(static_cast<double>(value) * channel.file.unit);
  }
  return values;
}

// A counter that was reset, as by a suspend, would pass for one that wrapped after a huge step.
std::int64_t FileSensor::count_on(Channel& channel, std::int64_t value) {
  constexpr double impossible_watts = 1e5;
  const Duration now = system_clock().now();
  const std::int64_t last = channel.last.value_or(value);
  std::int64_t step = value - last;
  if (step < 0) {
    step += channel.file.wraps_at.value_or(0);
    const double joules = static_cast<double>(step) * channel.file.unit;
    if (step < 0 || joules > impossible_watts * to_seconds(now - channel.changed_at)) {
      throw Failure("the counter {} went back from {} to {}", channel.file.path.string(), last,
                    value);
    }
  }
  if (value != channel.last) channel.changed_at = now;
  channel.last = value;
  return channel.counted += step;
}

}  // namespace infermeter
