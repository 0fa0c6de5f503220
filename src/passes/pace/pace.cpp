#include <algorithm>

#include "base/units.hpp"
#include "measure/open_gates.hpp"
#include "measure/rounds.hpp"
#include "measure/workload.hpp"
#include "passes/spec.hpp"
#include "stats/descriptive.hpp"
#include "stats/interval.hpp"
#include "stats/tail.hpp"

// The pass that makes one call for each frame, as a camera would, beside a tight loop.
namespace infermeter::pace_pass {
namespace {

using namespace std::chrono_literals;

constexpr const char* name = "pace";

constexpr Duration tight_stretch = 100ms;
// The governor needs this long to notice that the tight loop has ended.
constexpr Duration lead_in = 250ms;
constexpr Duration paced_stretch = 750ms;
constexpr int fewest_frames = 5;
constexpr double notable_slowdown = 1.05;

struct Observation {
  std::vector<PacedLaunch> launches;
  // A subject with a baseline has a ratio to it for each launch, unless that baseline failed.
  std::optional<std::vector<double>> ratios;

  INFERMETER_JSON_FIELDS(Observation, launches, ratios)
};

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

}  // namespace

void add_paced_spread(Record& record) {
  std::vector<TimedCalls> units;
  std::vector<stats::Tally> tallies;
  for (const PacedLaunch& launch : record.paced_launches) {
    units.push_back(calls_of(launch));
    tallies.push_back({launch.calls + launch.dropped, launch.late + launch.dropped});
  }
  Pacing& pace = record.pace.value();
  set_spread(pace.latency_ms, units);
  const stats::Interval missed = stats::share_interval(tallies);
  pace.missed_low = missed.low;
  pace.missed_high = missed.high;
}

namespace {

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
  diagnose_pacing(record);
}

void add_paced_comparison(Record& record, const std::vector<double>& ratios) {
  Pacing& pace = record.pace.value();
  if (std::ssize(ratios) == pace.latency_ms.launches)
    pace.versus_baseline = comparison_of(ratios, pace.latency_ms.launches, record.method.tolerance);
  else
    record.missing["pace.versus_baseline"] = "the baseline failed";
}

void summarise(const Json& observations, Record& record) {
  for (const Observation seen : observations)
    record.paced_launches.insert(record.paced_launches.end(), seen.launches.begin(),
                                 seen.launches.end());
  add_pacing(record);
  if (const auto ratios = observations.back().get<Observation>().ratios)
    add_paced_comparison(record, *ratios);
}

// Times a tight loop, and then frames at the method's pace, in one worker.
PacedLaunch time_paced_launch(WorkerClient& worker, Clock& clock, const Method& method) {
  Workload model(worker, clock, method.pace);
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

class PacePass final : public Pass {
 public:
  using Pass::Pass;

  void run(Measurements all) override {
    const auto has_stopped = [](const Measurement& one) { return one.has_failed(name); };
    std::vector<Observation> seen(all.size());
    for (std::size_t i = 1; i < all.size(); ++i) seen[i].ratios.emplace();
    const auto take = [&](int round) {
      for_each_in_turn(all, round, [&](Measurement& one) {
        one.attempt(name, [&] {
          const auto worker = launch_warm(one.subject, method_, testbed_);
          seen[&one - all.data()].launches.push_back(
              time_paced_launch(*worker, testbed_.clock, method_));
        });
      });
      for (std::size_t i = 1; i < all.size(); ++i) {
        const std::size_t baseline = all[i].subject.baseline;
        if (has_stopped(all[i]) || has_stopped(all[baseline])) continue;
        seen[i].ratios->push_back(seen[i].launches.back().median_ms /
                                  seen[baseline].launches.back().median_ms);
      }
    };
    const auto has_open = [&](bool /*is_past_budget*/) {
      return std::ranges::any_of(all, [&](const Measurement& one) {
        return !has_stopped(one) && leaves_a_gate_open(seen[&one - all.data()]);
      });
    };
    run_rounds({.label = name,
                .budget = method_.budget * std::ssize(all),
                .take = take,
                .all_failed = [&] { return std::ranges::all_of(all, has_stopped); },
                .has_open_gate = has_open},
               testbed_.clock, context_.on_progress);
    for (std::size_t i = 0; i < all.size(); ++i) all[i].observe(name, seen[i]);
  }

  void visit(Measurement& one) override {
    one.attempt(name, [&] {
      one.observe(name,
                  Observation{{time_paced_launch(*one.worker.process, testbed_.clock, method_)}});
      one.worker.process->suspend();
    });
  }

 private:
  bool leaves_a_gate_open(const Observation& seen) const {
    const std::vector<Limit> limits = limits_to_stretch_for(method_, Regime::paced);
    if (limits.empty()) return false;
    Record so_far{{.method = method_}};
    summarise(Json::array({seen}), so_far);
    return has_open_gate(so_far, limits, Regime::paced);
  }
};

}  // namespace

PassSpec spec() {
  return {.name = name,
          .is_asked = [](const Method& method) { return method.pace.has_value(); },
          .start = start_pass<PacePass>,
          .summarise = summarise};
}

}  // namespace infermeter::pace_pass
