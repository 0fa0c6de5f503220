#include "engine/selftest/verdicts.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "record/clock_check.hpp"
#include "record/quantities.hpp"

namespace infermeter::selftest {
namespace {

// A time server slews the clock by at most 0.05% once it has settled.
constexpr double largest_rate_error = 0.005;
constexpr double largest_jump_ms = 0.2;
constexpr double coarsest_step_ms = 0.005;
// A call's fixed cost lowers the ratio, and weights that outgrow a cache raise it.
constexpr double largest_scaling_error = 1.35;

std::optional<std::string> error_of(const Record& record) {
  if (record.error || record.failed_passes.empty()) return record.error;
  return record.failed_passes.begin()->second;
}

std::optional<std::string> warning_of(const Record& record, std::string_view code) {
  const auto found = std::ranges::find(record.warnings, code, &Warning::code);
  return found == record.warnings.end() ? std::nullopt : std::optional(found->message);
}

}  // namespace

Check judge_clock(const Record& record) {
  const auto verdict = [](const char* status, std::string detail) {
    return Check{"clock", status, std::move(detail)};
  };
  const std::optional<ClockCheck> seen = record.section<ClockCheck>(clock_section);
  if (!seen) return verdict(Check::failed, error_of(record).value_or("it was not watched"));
  if (seen->finest_step_ms > coarsest_step_ms)
    return verdict(Check::failed, "it moves in steps of " + format_ms(seen->finest_step_ms));
  if (seen->largest_jump_ms > largest_jump_ms)
    return verdict(Check::failed, "it jumped by " + format_ms(seen->largest_jump_ms));
  if (std::fabs(seen->rate - 1) > largest_rate_error) {
    return verdict(Check::failed,
                   fmt::format("it runs at {:.3f} times the hardware's rate", seen->rate));
  }
  return verdict(Check::passed,
                 fmt::format("it kept the hardware's rate for {:.1f} s, in steps of {}",
                             seen->watched_s, format_ms(seen->finest_step_ms)));
}

Check judge_scaling(const Record& longer, double work) {
  if (!longer.versus_baseline)
    return {"scaling", Check::failed, error_of(longer).value_or("its baseline failed")};
  const double ratio = longer.versus_baseline->ratio;
  const bool is_near = std::max(ratio / work, work / ratio) <= largest_scaling_error;
  return {"scaling", is_near ? Check::passed : Check::failed,
          fmt::format("{:g} times the work took {:.2f} times as long on {}", work, ratio,
                      longer.runtime.name)};
}

Check judge_outputs(std::string name, const Record& record) {
  if (const auto error = error_of(record)) return {std::move(name), Check::failed, *error};
  const OutputCheck check = record.output_check.value_or(
      OutputCheck{.reason = "it is the reference, and has no other kernels"});
  if (check.passed != true)
    return {std::move(name), Check::skipped, "it runs, but " + check.reason.value_or("")};
  return {std::move(name), Check::passed,
          fmt::format("its outputs are within {:.1e} of {}", check.max_relative_error.value_or(0),
                      check.reference)};
}

Check judge_sensor(const SensorStatus& sensor, const Record& record) {
  const std::string name = "sensor " + sensor.name;
  if (const auto error = error_of(record)) return {name, Check::failed, *error};
  if (const auto doubt = warning_of(record, "rail_above_total"))
    return {name, Check::failed, *doubt};
  // A single channel may belong to a disk or a fan.
  if (const auto doubt = warning_of(record, "load_not_seen"))
    return {name, sensor.is_single_channel ? Check::skipped : Check::failed, *doubt};
  const Json& energy = record.sections.at(energy_section);
  return {name, Check::passed,
          fmt::format("it read {} idle and {} under load", format_watts(energy.at("idle_watts")),
                      format_watts(energy.at("mean_watts")))};
}

Check judge_throttling(const Record& record) {
  const char* name = "throttling";
  if (const auto error = error_of(record)) return {name, Check::failed, *error};
  if (const auto signs = warning_of(record, "throttled")) return {name, Check::failed, *signs};
  const Json& sustained = record.sections.at(sustain_section);
  const std::string load = fmt::format("{:.0f} s of load on {} threads",
                                       sustained.at("duration_s").get<double>(), record.threads);
  if (const Row signs = sustained.at("throttled_by"); !signs.empty())
    return {name, Check::failed, fmt::format("in {}, {}", load, join(signs, "; "))};
  const MachineState& state = record.conditions.value().after;
  if (state.clocks_mhz.empty() && state.temperatures_c.empty() && !state.throttle_events)
    return {name, Check::skipped,
            "the kernel shows no clock or temperature, as in a virtual machine"};
  return {name, Check::passed, "there was no sign of it in " + load};
}

}  // namespace infermeter::selftest
