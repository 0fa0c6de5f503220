#include "base/machine/target.hpp"
#include "base/text.hpp"
#include "measure/throttling.hpp"
#include "passes/spec.hpp"
#include "passes/wording.hpp"

// The pass that notes the machine's clocks and temperatures, before and after the passes so far.
namespace infermeter::conditions_pass {
namespace {

constexpr const char* name = "conditions";

class ConditionsPass final : public Pass {
 public:
  using Pass::Pass;

  // A point that failed has its conditions too. Over RPC they would be those of this machine.
  void run(Measurements all) override {
    const MachineState after = testbed_.read_state();
    for (Measurement& one : all) {
      if (!is_over_rpc(one.setup.target))
        one.visit.observations[name] = Conditions{one.state_at_start, after, testbed_.pinned_mhz};
    }
  }
};

void summarise(const Json& observations, Record& record) {
  record.conditions = observations.back().get<Conditions>();
  for (auto seen = observations.rbegin(); seen != observations.rend() && !record.error; ++seen) {
    const Conditions conditions = *seen;
    // A clock that is not pinned rises and falls with the load, under any governor.
    const std::vector<std::string> signs =
        signs_of_throttling(conditions.before, conditions.after, record.method.pin_clocks);
    if (signs.empty()) continue;
    const std::optional<double> celsius = conditions.after.hottest_c();
    return warn(
        record.warnings, "throttled",
        "The machine throttled{}: {}. Let it cool, or use --sustain to see how it does when hot.",
        celsius ? fmt::format(" at {:.0f} °C", *celsius) : "", join(signs, "; "));
  }
}

void describe(std::vector<Row>& lines, const Record& record) {
  if (!record.conditions) return;
  const auto& [before, after, pinned] = record.conditions.value();
  const auto change = [](double from, double to, Format format) {
    return format(from) == format(to) ? format(to) : span_of(from, to, format);
  };
  Row parts;
  if (record.platform.power_mode) parts.push_back("power mode " + *record.platform.power_mode);
  if (!pinned.empty()) parts.emplace_back("clocks pinned");
  for (const auto& [clock, mhz] : before.clocks_mhz) {
    if (after.clocks_mhz.contains(clock))
      parts.push_back(clock + " " + change(mhz, after.clocks_mhz.at(clock), format_mhz));
  }
  if (before.hottest_c() && after.hottest_c())
    parts.push_back(change(*before.hottest_c(), *after.hottest_c(), format_celsius));
  if (!parts.empty()) lines.push_back({"machine", join(parts)});
}

}  // namespace

PassSpec spec() {
  return {.name = name,
          .works_over_rpc = true,
          .start = start_pass<ConditionsPass>,
          .summarise = summarise,
          .describe = describe};
}

}  // namespace infermeter::conditions_pass
