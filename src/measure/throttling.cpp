#include "measure/throttling.hpp"

#include <set>

#include <fmt/format.h>

namespace infermeter {
namespace {

constexpr double smallest_fall_of_limit = 0.01;
constexpr double smallest_fall_of_clock = 0.1;

using Clocks = std::map<std::string, double>;

void add_fallen(std::set<std::string>& signs, const char* what, const Clocks& before,
                const Clocks& after, double smallest_fall) {
  for (const auto& [name, mhz] : before) {
    if (after.contains(name) && after.at(name) < (1 - smallest_fall) * mhz)
      signs.insert(fmt::format("the {} of {} fell", what, name));
  }
}

}  // namespace

std::vector<std::string> signs_of_throttling(const MachineState& before, const MachineState& after,
                                             bool meant_to_hold) {
  std::set<std::string> signs;
  for (const MachineState* state : {&before, &after}) {
    for (const std::string& brake : state->throttled_by) signs.insert(brake + " was active");
  }
  add_fallen(signs, "clock limit", before.limits_mhz, after.limits_mhz, smallest_fall_of_limit);
  if (meant_to_hold)
    add_fallen(signs, "clock", before.clocks_mhz, after.clocks_mhz, smallest_fall_of_clock);
  if (after.throttle_events > before.throttle_events)
    signs.insert("the processor counted events of heat or over-current");
  return {signs.begin(), signs.end()};
}

}  // namespace infermeter
