#pragma once

#include <functional>
#include <optional>

#include "measure/power/power_log.hpp"

namespace infermeter {

// Finds how often a sensor updates, by reading it much more often while the load changes.
class PeriodProbe {
 public:
  PeriodProbe(PowerLog& log, Clock& clock);

  // Returns nothing until enough changes were seen. Throws SensorFailure if they have stopped.
  std::optional<Duration> period();

 private:
  PowerLog& log_;
  Clock& clock_;
  Duration start_;
};

// Work and rest by turns, for uneven times: a steady load may leave a working sensor unchanged,
// and an even beat may fall in with its own.
void stir_until(const std::function<void(bool busy, Duration length)>& keep,
                const std::function<bool()>& done);

}  // namespace infermeter
