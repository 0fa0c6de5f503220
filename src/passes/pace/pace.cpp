#include "passes/pace/pace.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "measure/open_gates.hpp"
#include "measure/spread.hpp"
#include "passes/latency/diagnosis.hpp"
#include "passes/summary.hpp"
#include "stats/descriptive.hpp"
#include "stats/interval.hpp"
#include "stats/stopping.hpp"

namespace infermeter {
namespace {

using namespace std::chrono_literals;

constexpr Duration tight_stretch = 100ms;
// For the governor to notice that the tight loop has ended.
constexpr Duration lead_in = 250ms;
constexpr Duration paced_stretch = 750ms;
constexpr int fewest_frames = 5;
constexpr double notable_slowdown = 1.05;

void diagnose_pacing(Record& record) {
  const Pacing& pace = record.pace.value();
  if (pace.versus_tight && pace.versus_tight->ci_low > notable_slowdown) {
    warn(record, "slower_when_paced",
         "A call every {} takes {} longer than in a tight loop, as caches cool and clocks fall in "
         "between. Plan with the paced figure; --pin-clocks shows the clocks' share.",
         format_ms(pace.period_ms), format_percent(pace.versus_tight->ratio - 1));
  }
  if (pace.missed > 0) {
    warn(record, "missed_deadlines",
         "{} of {} frames were not done when the next was due. Lower the pace, or use a faster "
         "model or device.",
         pace.missed, pace.frames);
  }
}

bool has_open_paced_gate(const Job& job, const std::vector<Observations>& all,
                         const std::vector<Limit>& limits) {
  return std::ranges::any_of(all, [&](const Observations& seen) {
    if (seen.has_failed("pace")) return false;
    Record so_far{.method = job.method, .paced_launches = seen.paced_launches};
    add_pacing(so_far);
    add_paced_comparison(so_far, seen.paced_ratios);
    return has_open_gate(so_far, limits, Regime::paced);
  });
}

}  // namespace

PacedLaunch time_paced_launch(Workload& model, const Method& method) {
  const Duration pace = method.pace.value();
  const std::int64_t for_gates =
      std::min(samples_wanted_per_launch(limits_to_stretch_for(method, Regime::paced)),
               method.budget / pace);
  const Block tight = model.keep(Load::tight, tight_stretch);
  // The wait for the first frame is a lead-in too.
  if (pace < lead_in) model.keep(Load::paced, lead_in - pace);
  const Block paced =
      model.keep(Load::paced, std::max({paced_stretch, fewest_frames * pace, for_gates * pace}));
  TimedCalls timed = calls_of(paced);
  return {.median_ms = level_ms(paced.samples),
          .tight_ms = level_ms(tight.samples),
          .calls = paced.calls,
          .late = paced.late,
          .dropped = paced.dropped,
          .samples_ms = std::move(timed.samples_ms),
          .min_ms = timed.min_ms,
          .max_ms = timed.max_ms,
          .mean_ms = timed.mean_ms};
}

void measure_pacing(const Job& job, const Testbed& testbed, std::vector<Observations>& all,
                    const ProgressListener& on_progress) {
  const Method& method = job.method;
  const Duration start = testbed.clock.now();
  const Duration budget = method.budget * std::ssize(all);
  stats::Progress evidence;
  const std::vector<Limit> limits = limits_to_stretch_for(method, Regime::paced);
  const auto has_stopped = [](const Observations& seen) { return seen.has_failed("pace"); };
  const auto is_finished = [&] {
    if (std::ranges::all_of(all, has_stopped)) return true;
    if (!stats::should_stop(evidence, budget)) return false;
    return limits.empty() || stats::should_stop(evidence, budget * most_budgets_for_gates) ||
           !has_open_paced_gate(job, all, limits);
  };
  while (!is_finished()) {
    on_progress({evidence.rounds, to_ms(evidence.elapsed) / to_ms(budget), "pace"});
    for (std::size_t turn = 0; turn < all.size(); ++turn) {
      const std::size_t side = evidence.rounds % 2 == 0 ? turn : all.size() - 1 - turn;
      attempt_pass(all[side], "pace", [&] {
        const std::unique_ptr<WorkerClient> worker =
            launch_warm(job.subjects[side], method, testbed);
        Workload model(*worker, testbed.clock, method.pace);
        all[side].paced_launches.push_back(time_paced_launch(model, method));
      });
    }
    for (std::size_t side = 1; side < all.size(); ++side) {
      const Observations& baseline = all[job.subjects[side].baseline];
      if (has_stopped(all[side]) || has_stopped(baseline)) continue;
      all[side].paced_ratios.push_back(all[side].paced_launches.back().median_ms /
                                       baseline.paced_launches.back().median_ms);
    }
    evidence.elapsed = testbed.clock.now() - start;
    evidence.next_round = evidence.elapsed / ++evidence.rounds;
  }
}

void add_pacing(Record& record) {
  std::vector<double> medians;
  std::vector<double> tight;
  std::vector<double> ratios;
  Pacing& pace = record.pace.emplace(Pacing{.period_ms = to_ms(record.method.pace.value())});
  for (const PacedLaunch& launch : record.paced_launches) {
    medians.push_back(launch.median_ms);
    tight.push_back(launch.tight_ms);
    ratios.push_back(launch.median_ms / launch.tight_ms);
    pace.frames += launch.calls + launch.dropped;
    pace.missed += launch.late + launch.dropped;
    pace.dropped += launch.dropped;
  }
  pace.tight_ms = stats::median(tight);
  pace.latency_ms = {.median = stats::median(medians),
                     .launches = static_cast<int>(medians.size())};
  add_paced_spread(record);
  const auto explain = [&](const char* field, bool is_missing, const char* reason) {
    record.missing.erase(field);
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
  forget_warnings(record, {"slower_when_paced", "missed_deadlines"});
  diagnose_pacing(record);
}

void add_paced_comparison(Record& record, const std::vector<double>& ratios) {
  Pacing& pace = record.pace.value();
  if (std::ssize(ratios) == pace.latency_ms.launches)
    pace.versus_baseline = comparison_of(ratios, pace.latency_ms.launches, record.method.tolerance);
  else
    record.missing["pace.versus_baseline"] = "the baseline failed";
}

}  // namespace infermeter
