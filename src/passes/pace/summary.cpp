#include "base/lists.hpp"
#include "passes/pace/pace.hpp"
#include "passes/wording.hpp"
#include "stats/descriptive.hpp"
#include "stats/interval.hpp"
#include "stats/tail.hpp"

namespace infermeter::pace_pass {
namespace {

constexpr double notable_slowdown = 1.05;

void diagnose_pacing(Record& record, const Pacing& pace) {
  if (pace.versus_tight && pace.versus_tight->ci_low > notable_slowdown) {
    warn(record.warnings, "slower_when_paced",
         "A call every {} takes {} longer than in a tight loop, as caches cool and clocks fall in "
         "between. Plan with the paced figure; --pin-clocks shows the clocks' share.",
         format_ms(pace.period_ms), format_percent(pace.versus_tight->ratio - 1));
  }
  if (pace.missed > 0) {
    warn(record.warnings, "missed_deadlines",
         "{} of {} frames were not done when the next was due. Lower the pace, or use a faster "
         "model or device.",
         pace.missed, pace.frames);
  }
}

void add_spread(Pacing& pace, const std::vector<PacedLaunch>& launches) {
  std::vector<TimedCalls> units;
  std::vector<stats::Tally> tallies;
  for (const PacedLaunch& launch : launches) {
    units.push_back(stored_calls(launch, launch.samples_ms, launch.calls));
    tallies.push_back({launch.calls + launch.dropped, launch.late + launch.dropped});
  }
  set_spread(pace.latency_ms, units);
  const stats::Interval missed = stats::share_interval(tallies);
  pace.missed_low = missed.low;
  pace.missed_high = missed.high;
}

Pacing pacing_of(const std::vector<PacedLaunch>& launches, Record& record) {
  const std::vector<double> medians = transformed(launches, &PacedLaunch::median_ms);
  std::vector<double> ratios;
  Pacing pace{.period_ms = to_ms(record.method.pace.value())};
  for (const PacedLaunch& launch : launches) {
    ratios.push_back(launch.median_ms / launch.tight_ms);
    pace.frames += launch.calls + launch.dropped;
    pace.missed += launch.late + launch.dropped;
    pace.dropped += launch.dropped;
  }
  pace.tight_ms = stats::median(transformed(launches, &PacedLaunch::tight_ms));
  pace.latency_ms = {{}, stats::median(medians), static_cast<int>(medians.size())};
  add_spread(pace, launches);
  const auto explain = [&](const char* field, bool is_missing, const char* reason) {
    if (is_missing) record.missing[field] = reason;
  };
  explain("pace.latency_ms.p90", !pace.latency_ms.p90, "it needs 20 frames");
  explain("pace.latency_ms.p99", !pace.latency_ms.p99, "it needs 200 frames");
  explain("pace.versus_tight", medians.size() < 2, "an interval takes two visits");
  if (medians.size() >= 2) {
    const stats::Interval interval = stats::median_interval(medians);
    pace.latency_ms.ci_low = interval.low;
    pace.latency_ms.ci_high = interval.high;
    pace.versus_tight = comparison_of(ratios, pace.latency_ms.launches, record.method.tolerance);
  }
  return pace;
}

}  // namespace

void summarise(const Json& observations, Record& record) {
  std::vector<PacedLaunch> launches;
  for (const Observation seen : observations)
    launches.insert(launches.end(), seen.launches.begin(), seen.launches.end());
  Pacing pace = pacing_of(launches, record);
  const auto ratios = observations.back().get<Observation>().ratios;
  if (ratios && ratios->size() == launches.size()) {
    pace.versus_baseline =
        comparison_of(*ratios, pace.latency_ms.launches, record.method.tolerance);
  } else if (ratios) {
    record.missing["pace.versus_baseline"] = "the baseline failed";
  }
  diagnose_pacing(record, pace);
  record.sections[name] = pace;
  record.sections["paced_launches"] = launches;
}

void estimate(Estimates& all, const Record& record, const Record* /*baseline*/) {
  std::optional<Pacing> pace = record.section<Pacing>(name);
  if (!pace) return;
  // A record that was stored without bounds still has the samples to give them.
  if (!pace->missed_low && record.sections.contains("paced_launches"))
    add_spread(*pace, record.sections.at("paced_launches"));
  const Estimate frames{.samples = pace->frames,
                        .launches = pace->latency_ms.launches,
                        .is_paced = true,
                        .words = "at its pace, "};
  add_call_estimates(all, record, pace->latency_ms, frames);
  all.push_back(frames.of("missed",
                          static_cast<double>(pace->missed) / static_cast<double>(pace->frames),
                          pace->missed_low, pace->missed_high.value_or(1)));
  if (const auto& versus = pace->versus_baseline)
    all.push_back(frames.of("slowdown", versus->ratio, versus->ci_low, versus->ci_high));
}

void describe(std::vector<Row>& lines, const Record& record) {
  if (!record.sections.contains(name)) return;
  const Pacing pace = record.sections.at(name);
  const CallTimes& latency = pace.latency_ms;
  lines.push_back({"paced", fmt::format("{} every {}   (95% interval {}; max {})",
                                        format_ms(latency.median), format_ms(pace.period_ms),
                                        span_of(latency.ci_low, latency.ci_high, format_ms),
                                        format_ms(latency.max))});
  std::string versus;
  if (const auto& tight = pace.versus_tight) {
    versus = fmt::format("{} times a tight loop ({}); ", format_ratio(tight->ratio),
                         span_of(tight->ci_low, tight->ci_high, format_ratio));
  }
  lines.push_back({"", fmt::format("{}{} of {} frames missed", versus, pace.missed, pace.frames)});
  if (!pace.energy) return;
  lines.push_back({"", fmt::format("{} per frame{} ({}), {} above idle; {}",
                                   or_dash(pace.energy->mj_per_inference, format_mj),
                                   pace.dropped > 0 ? " that ran" : "",
                                   span_of(pace.energy->ci_low, pace.energy->ci_high, format_mj),
                                   format_mj(pace.energy->above_idle_mj),
                                   format_watts(pace.energy->mean_watts))});
}

PassRow tabulate(const Record& record) {
  const Pacing pace = record.sections.at(name);
  return {"At a pace",
          {"every", "median", "95% interval", "to tight loop", "per frame", "missed"},
          {format_ms(pace.period_ms), format_ms(pace.latency_ms.median),
           span_of(pace.latency_ms.ci_low, pace.latency_ms.ci_high, format_ms),
           pace.versus_tight ? format_ratio(pace.versus_tight->ratio) : "-",
           pace.energy ? or_dash(pace.energy->mj_per_inference, format_mj) : "-",
           fmt::format("{} of {}", pace.missed, pace.frames)},
          true,
          pace.versus_baseline};
}

}  // namespace infermeter::pace_pass
