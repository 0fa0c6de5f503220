#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/request.hpp"

// Checks that infermeter can be trusted on a machine, by measuring what has a known answer.
namespace infermeter::selftest {

struct Check {
  static constexpr const char* passed = "passed";
  static constexpr const char* failed = "failed";
  static constexpr const char* skipped = "skipped";

  std::string name;
  std::string status;
  std::string detail;

  INFERMETER_JSON_FIELDS(Check, name, status, detail)
};

struct Findings {
  Platform platform;
  std::vector<RuntimeStatus> runtimes;
  std::vector<SensorStatus> sensors;
  std::vector<Check> checks;
};

// The request has no models. Its runtimes, devices and sensor limit the checks to those, and its
// other settings hold in each. Nothing is stored. Throws BadInput, or Failure if the machine cannot
// be reached.
Findings examine(const Request& request, const std::function<void(const Check&)>& on_check);

}  // namespace infermeter::selftest
