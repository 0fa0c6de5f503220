#pragma once

#include <string>

#include "engine/selftest/selftest.hpp"
#include "record/record.hpp"

// Each function judges the record of one check's measurement.
namespace infermeter::selftest {

Check judge_clock(const Record& record);
// `longer` had this many times its baseline's work.
Check judge_scaling(const Record& longer, double work);
Check judge_outputs(std::string name, const Record& record);
Check judge_sensor(const SensorStatus& sensor, const Record& record);
Check judge_throttling(const Record& record);

}  // namespace infermeter::selftest
