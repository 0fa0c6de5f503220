#pragma once

#include <optional>
#include <vector>

#include "measure/load_generator.hpp"
#include "measure/pass.hpp"
#include "measure/power/power_log.hpp"

namespace infermeter {

// The mean power over a window of steady load.
struct PowerLevel {
  Block window;
  double watts = 0;
  std::vector<std::optional<double>> rails;
  Duration settling{};  // The load was kept this long before the window.
  bool settled = false;
};

// A power sensor, used at the speed that it has. Its faults are thrown as SensorFailure.
class Wattmeter {
 public:
  // Opens the sensor that covers the job's devices, and does not read it yet.
  Wattmeter(const Job& job, const Testbed& testbed);

  // Reads from now on. The first time, this finds the sensor's update period.
  void start(LoadGenerator& model);
  void pause();

  // The first tight level after an idle one lengthens the settling time, if the sensor lags.
  PowerLevel steady_level(LoadGenerator& model, Load load);
  bool was_too_soon(const PowerLevel& level) const { return level.settling < settling_time(); }
  // Keeps the load up until the sensor has told of all before `moment`.
  void read_past(LoadGenerator& model, Load load, Duration moment);
  // A value that has held up to `moment` counts only if another load then changes it.
  void require_alive(LoadGenerator& model, Load load, Duration moment);

  PowerLog& log() { return log_; }
  Duration settling_time() const;
  Duration update_period() const { return period_.value(); }
  Duration interval() const { return interval_; }

 private:
  struct Rest {
    Duration end;
    double watts;
  };

  bool is_moving(const Block& window, Load load) const;
  bool comes_back(LoadGenerator& model, Load load);
  Duration lag_before(const Block& window) const;
  Duration stuck_after() const;

  Clock& clock_;
  PowerLog log_;
  std::optional<Duration> period_;
  Duration interval_{};
  std::optional<Rest> rest_;  // It is set if the last level was idle.
  std::optional<Duration> lag_;
};

// How often a sensor is read, which gives up some precision where reading is dear.
Duration polling_interval(Duration update_period, bool counts_energy, Duration cpu_time_per_read);

}  // namespace infermeter
