#pragma once

#include <optional>
#include <vector>

#include "measure/power/wattmeter.hpp"

namespace infermeter {

// So that a missing one fails before anything is measured. Throws SensorFailure.
void require_sensor(const Job& job, const Testbed& testbed);

// Of a job that is no tour: windows of each subject by turns, each in a fresh worker, between two
// windows of idleness.
void measure_energy(const Job& job, const Testbed& testbed, std::vector<Observations>& all,
                    const ProgressListener& on_progress);

// Of a tour: a window for each visit, and one of idleness now and then.
class VisitEnergy {
 public:
  // Throws SensorFailure if there is no sensor.
  VisitEnergy(const Job& job, const Testbed& testbed);

  void add_to(Observations& visit, Workload& model);

 private:
  void add_window(Observations& visit, Workload& model);

  const Method& method_;
  Clock& clock_;
  std::optional<Wattmeter> meter_;
  std::optional<std::string> fault_;  // Why the sensor was given up, for the rest of the tour.
  std::optional<PowerLevel> idle_;
  double idle_doubt_watts_ = 0;
};

}  // namespace infermeter
