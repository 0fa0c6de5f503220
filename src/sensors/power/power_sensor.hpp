#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/json_fwd.hpp"

namespace infermeter {

struct Rail {
  static constexpr const char* counted = "counted";  // The total is the sum of these.
  static constexpr const char* within = "within";    // It is part of a counted rail.
  static constexpr const char* apart = "apart";

  std::string name;
  std::string role = counted;
  std::vector<std::size_t> channels;  // It has one, or volts and amperes to be multiplied.
};

enum class Reach { machine, processor, gpu, unknown };

struct SensorDescription {
  std::string name;
  std::string covers;
  Reach reach = Reach::unknown;
  bool counts_energy = false;  // Its rails are joules since some moment, and otherwise watts.
  std::vector<Rail> rails;
  std::vector<std::string> channels;               // Each says where a channel is read from.
  Duration stuck_after = std::chrono::seconds(5);  // Without a change for this long, it is stuck.
  std::optional<std::string> problem;              // It says why reading fails, and the remedy.
};
INFERMETER_DECLARE_JSON(SensorDescription);

class PowerSensor {
 public:
  virtual ~PowerSensor() = default;

  // Returns one value for each channel. Throws a Failure that names what was looked at.
  virtual std::vector<double> read() = 0;

  SensorDescription description;
};

using PowerSensors = std::vector<std::unique_ptr<PowerSensor>>;

}  // namespace infermeter
