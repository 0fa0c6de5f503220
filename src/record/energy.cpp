#include "record/energy.hpp"

#include "base/json.hpp"

namespace infermeter {

INFERMETER_DEFINE_JSON(EnergyWindow, source, paced, seconds, calls, settling_s, settled, watts,
                       rail_watts, idle_watts, idle_doubt_watts, idle_rail_watts)
INFERMETER_DEFINE_JSON(CallEnergy, mj_per_inference, ci_low, ci_high, above_idle_mj,
                       above_idle_ci_low, above_idle_ci_high, mean_watts, idle_watts,
                       ms_per_inference, windows)
INFERMETER_DEFINE_JSON(RailEnergy, name, role, mj_per_inference, above_idle_mj, mean_watts,
                       idle_watts)
INFERMETER_DEFINE_JSON(SamplerCost, interval_ms, cpu_fraction)
INFERMETER_DEFINE_JSON(TraceMark, load, from_s, to_s)
INFERMETER_DEFINE_JSON(PowerTrace, step_s, watts, marks)
INFERMETER_DEFINE_JSON(Energy, mj_per_inference, ci_low, ci_high, above_idle_mj, above_idle_ci_low,
                       above_idle_ci_high, mean_watts, idle_watts, ms_per_inference, windows,
                       source, covers, update_period_ms, sampler, rails, versus_baseline, trace)

}  // namespace infermeter
