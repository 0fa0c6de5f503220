#include "record/duty.hpp"

#include "base/json.hpp"

namespace infermeter {

INFERMETER_DEFINE_JSON(PacedLaunch, median_ms, tight_ms, calls, late, dropped, samples_ms, min_ms,
                       max_ms, mean_ms)
INFERMETER_DEFINE_JSON(PacedLatency, median, ci_low, ci_high, mean, p90, p99, max, samples,
                       launches, p90_low, p90_high, p99_low, p99_high, mean_low, mean_high, min)
INFERMETER_DEFINE_JSON(Pacing, period_ms, latency_ms, tight_ms, versus_tight, frames, missed,
                       dropped, missed_low, missed_high, versus_baseline, energy)
INFERMETER_DEFINE_JSON(SustainSeries, time_s, median_ms, watts, temperature_c, clocks_mhz)
INFERMETER_DEFINE_JSON(Sustain, duration_s, rested_s, burst_ms, sustained_ms, ratio, onset_s,
                       onset_temperature_c, throttled_by, burst_watts, sustained_watts, source,
                       calls, missed, latency_ms, missed_share, missed_low, missed_high, series)
INFERMETER_DEFINE_JSON(Conditions, before, after, pinned_mhz)

}  // namespace infermeter
