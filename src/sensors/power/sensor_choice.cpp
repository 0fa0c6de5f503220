#include "sensors/power/sensor_choice.hpp"

#include <algorithm>
#include <set>
#include <thread>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "sensors/nvml.hpp"
#include "sensors/power/sensor_kinds.hpp"

namespace infermeter {
namespace {

// One read of a sensor on a shared bus may fail by chance.
void try_reading(PowerSensor& sensor) {
  for (int attempts_left = 3; !sensor.description.problem; --attempts_left) {
    try {
      sensor.read();
      return;
    } catch (const Failure& failure) {
      if (attempts_left == 0) sensor.description.problem = failure.what();
      std::this_thread::sleep_for(std::chrono::milliseconds(15));
    }
  }
}

// Returns NVML's name for the GPU, if all the devices are that one GPU.
std::optional<std::string> only_gpu_of(const std::vector<std::string>& devices) {
  std::set<std::optional<std::string>> labels;
  for (const std::string& device : devices) {
    const std::optional<NvidiaGpu> gpu = NvidiaGpu::behind(device);
    labels.insert(gpu ? std::optional(gpu->label()) : std::nullopt);
  }
  return labels.size() == 1 ? *labels.begin() : std::nullopt;
}

bool covers(const SensorDescription& sensor, const PowerSensors& all,
            const std::vector<std::string>& devices) {
  const bool on_cpu = std::ranges::count(devices, "cpu") == std::ssize(devices);
  if (sensor.reach == Reach::machine) return true;
  if (sensor.reach == Reach::processor) return on_cpu;
  if (sensor.reach == Reach::gpu) {
    return sensor.name.starts_with("nvml") && std::ranges::all_of(devices, is_nvidia_device) &&
           (sensor.name == "nvml" || sensor.name == only_gpu_of(devices));
  }
  // A machine's only sensor was presumably put there to measure it.
  return on_cpu && std::ranges::all_of(all, [&](const auto& other) {
           return &other->description == &sensor || other->description.reach == Reach::gpu;
         });
}

}  // namespace

INFERMETER_DEFINE_JSON(Rail, name, role, channels)
INFERMETER_DEFINE_JSON(SensorDescription, name, covers, reach, counts_energy, rails, channels,
                       stuck_after, problem)
INFERMETER_DEFINE_JSON(SensorRequest, sysfs, devices, name, meter)

PowerSensors find_power_sensors(const std::string& sysfs) {
  PowerSensors sensors;
  std::array kinds{find_ina3221(sysfs), find_rapl(sysfs), find_nvml(), find_battery(sysfs),
                   find_hwmon(sysfs)};
  for (PowerSensors& found : kinds) {
    std::ranges::move(found, std::back_inserter(sensors));
  }
  for (const auto& sensor : sensors) try_reading(*sensor);
  return sensors;
}

std::string lack_of_sensors(const std::string& sysfs) {
  return fmt::format(
      "there is no power sensor: {} has no INA3221 (bus/i2c/drivers), RAPL zone (class/powercap), "
      "battery (class/power_supply) or hwmon power channel (class/hwmon), and NVML shows no GPU; "
      "give an external meter with --meter",
      sysfs);
}

std::unique_ptr<PowerSensor> choose_power_sensor(const SensorRequest& request) {
  if (request.meter) return start_external_meter(*request.meter);
  PowerSensors sensors = find_power_sensors(request.sysfs);
  if (sensors.empty()) throw Failure("{}", lack_of_sensors(request.sysfs));
  std::vector<std::string> names;
  std::vector<std::string> problems;
  for (std::unique_ptr<PowerSensor>& sensor : sensors) {
    const SensorDescription& found = sensor->description;
    names.push_back(found.name);
    if (request.name ? lower_case(found.name) != lower_case(*request.name)
                     : !covers(found, sensors, request.devices))
      continue;
    if (!found.problem) return std::move(sensor);
    problems.push_back(fmt::format("the sensor {} cannot be used: {}", found.name, *found.problem));
  }
  if (!problems.empty()) throw Failure("{}", join(problems, "; and "));
  if (request.name) {
    throw Failure("there is no sensor '{}'{}; this machine has {}", *request.name,
                  suggestion(*request.name, names), join(names));
  }
  throw Failure("no sensor is known to cover {}; choose one of {} with --sensor, or give --meter",
                join(request.devices, " and "), join(names));
}

}  // namespace infermeter
