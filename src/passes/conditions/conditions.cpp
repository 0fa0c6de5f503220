#include "passes/conditions/conditions.hpp"

#include <set>

#include "base/machine/target.hpp"
#include "base/text.hpp"
#include "passes/latency/diagnosis.hpp"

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
  if (after.throttle_events > before.throttle_events) signs.insert("the CPU counted heat events");
  return {signs.begin(), signs.end()};
}

void add_conditions(Record& record, Conditions conditions) {
  if (is_over_rpc(record.target)) return;  // They are of this machine.
  MachineState before = conditions.before;
  // The CPU's governor says nothing of a GPU's clock.
  if (!record.method.pin_clocks)
    std::erase_if(before.clocks_mhz,
                  [](const auto& clock) { return !clock.first.starts_with("cpu"); });
  const std::vector<std::string> signs =
      signs_of_throttling(before, conditions.after,
                          record.method.pin_clocks || record.platform.governor == "performance");
  if (!signs.empty() && record.status == Status::ok) {
    const std::optional<double> celsius = conditions.after.hottest_c();
    warn(record, "throttled",
         "The machine throttled{}: {}. Let it cool, or use --sustain to see how it does when hot.",
         celsius ? fmt::format(" at {:.0f} °C", *celsius) : "", join(signs, "; "));
  }
  record.conditions = std::move(conditions);
}

}  // namespace infermeter
