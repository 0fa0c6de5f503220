#pragma once

#include "base/json.hpp"

namespace infermeter {

// How the clock that times all calls behaved beside the hardware's own.
struct ClockCheck {
  double watched_s = 0;
  double rate = 1;
  double largest_jump_ms = 0;  // A jump may be in either direction.
  double finest_step_ms = 0;

  INFERMETER_JSON_FIELDS(ClockCheck, watched_s, rate, largest_jump_ms, finest_step_ms)
};

}  // namespace infermeter
