#include "record/duty.hpp"

#include "base/json.hpp"

namespace infermeter {

INFERMETER_DEFINE_JSON(PacedLaunch, median_ms, tight_ms, calls, late, dropped, samples_ms)
INFERMETER_DEFINE_JSON(PacedLatency, median, ci_low, ci_high, mean, p90, p99, max, samples,
                       launches)
INFERMETER_DEFINE_JSON(Pacing, period_ms, latency_ms, tight_ms, versus_tight, frames, missed,
                       dropped, energy)
INFERMETER_DEFINE_JSON(SustainSeries, time_s, median_ms, watts, temperature_c, clocks_mhz)
INFERMETER_DEFINE_JSON(Sustain, duration_s, rested_s, burst_ms, sustained_ms, ratio, onset_s,
                       onset_temperature_c, throttled_by, burst_watts, sustained_watts, source,
                       calls, missed, series)
INFERMETER_DEFINE_JSON(Conditions, before, after, pinned_mhz)

}  // namespace infermeter
