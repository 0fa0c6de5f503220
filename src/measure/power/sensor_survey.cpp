#include "measure/power/sensor_survey.hpp"

#include <list>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "measure/power/meter_process.hpp"
#include "measure/power/period_probe.hpp"

namespace infermeter {
namespace {

// This outlasts most sensors' stuck_after. A battery may take a minute to show its period.
constexpr Duration longest_survey = std::chrono::seconds(6);

SensorStatus status_of(const SensorDescription& sensor) {
  SensorStatus status{.name = sensor.name,
                      .reason = sensor.problem,
                      .covers = sensor.covers,
                      .channels = sensor.channels,
                      .is_single_channel =
                          sensor.name.starts_with("hwmon:") || sensor.name.starts_with("ina3221:")};
  for (const Rail& rail : sensor.rails) status.rails.push_back(rail.name);
  return status;
}

struct SensorTrial {
  SensorStatus& status;
  PowerLog log;
  PeriodProbe probe{log, system_clock()};

  SensorTrial(SensorStatus& tried, const SensorRequest& request)
      : status(tried), log(start_meter_process(), request) {
    status = status_of(log.sensor());
  }

  bool has_ended() try {
    if (const std::optional<Duration> period = probe.period()) {
      status.available = true;
      status.update_period_ms = to_ms(*period);
    }
    return status.available;
  } catch (const Failure& failure) {
    status.reason = one_line(failure.what());
    return true;
  }
};

void spin_or_sleep(bool busy, Duration length) {
  const Duration end = system_clock().now() + length;
  if (!busy) system_clock().sleep_until(end);
  while (system_clock().now() < end) {
  }
}

}  // namespace

INFERMETER_DEFINE_JSON(SensorStatus, name, available, reason, covers, update_period_ms, rails,
                       channels, is_single_channel)

std::vector<SensorStatus> survey_sensors(const std::string& sysfs,
                                         const std::optional<std::string>& meter) {
  std::vector statuses = transformed(start_meter_process()->find_sensors(sysfs), status_of);
  if (meter) statuses.push_back({.name = "meter"});
  if (statuses.empty()) return {{.name = "none", .reason = lack_of_sensors(sysfs)}};

  std::list<SensorTrial> trials;
  for (SensorStatus& status : statuses) {
    if (status.reason) continue;
    try {
      trials.emplace_back(
          status,
          SensorRequest{sysfs, {}, status.name, status.name == "meter" ? meter : std::nullopt});
    } catch (const Failure& failure) {
      status.reason = one_line(failure.what());
    }
  }
  const Duration end = system_clock().now() + longest_survey;
  stir_until(spin_or_sleep, [&] {
    trials.remove_if([](SensorTrial& trial) { return trial.has_ended(); });
    return trials.empty() || system_clock().now() > end;
  });
  for (const SensorTrial& slow : trials) slow.status.available = true;
  return statuses;
}

}  // namespace infermeter
