#include "passes/pace/pace.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "measure/load_generator.hpp"
#include "measure/open_gates.hpp"
#include "measure/rounds.hpp"

namespace infermeter::pace_pass {
namespace {

using namespace std::chrono_literals;

constexpr Duration tight_stretch = 100ms;
// The governor needs this long to notice that the tight loop has ended.
constexpr Duration lead_in = 250ms;
constexpr Duration paced_stretch = 750ms;
constexpr int fewest_frames = 5;

// Times a tight loop, and then frames at the method's pace, in one worker.
PacedLaunch time_paced_launch(WorkerClient& worker, Clock& clock, const Method& method,
                              std::size_t launch) {
  LoadGenerator model(worker, clock, method.pace, launch);
  const Duration pace = method.pace.value();
  const std::int64_t for_gates =
      std::min(paced_calls_wanted_per_launch(method), method.budget / pace);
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
              time_paced_launch(*worker, testbed_.clock, method_, round));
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
      one.observe(name, Observation{{time_paced_launch(*one.worker.process, testbed_.clock, method_,
                                                       one.start.count())}});
      one.worker.process->suspend();
    });
  }

 private:
  bool leaves_a_gate_open(const Observation& seen) const {
    if (method_.limits.empty()) return false;
    Record so_far{{.method = method_}};
    summarise(Json::array({seen}), so_far);
    return has_open_gate(estimates_of(so_far), method_, true);
  }
};

void read_pace(Method& method, const std::string& text) {
  if (method.pace) throw BadInput("it takes one value");
  method.pace = parse_pace(text);
}

Cell missed_share(const Record& record) {
  const std::optional<Pacing> pace = record.section<Pacing>(name);
  return pace ? cell(static_cast<double>(pace->missed) / static_cast<double>(pace->frames))
              : Cell{};
}

}  // namespace

PassSpec spec() {
  using enum Shown;
  return {.name = name,
          .position = 2,
          .options = {{"--pace", "30hz|200ms", "Also measure with one call for each frame", "",
                       read_pace}},
          .is_asked = [](const Method& method) { return method.pace.has_value(); },
          .identity =
              [](const Subject& /*any*/, const Method& method) {
                return Json::array({name, method.pace});
              },
          .activity = "keep a pace (--pace)",
          .start = start_pass<PacePass>,
          .summarise = summarise,
          .section_types = {{name, through_type<Pacing>},
                            {"paced_launches", through_type<std::vector<PacedLaunch>>}},
          .figures = {{"pace_ms", in_section(name, "/period_ms"), on_page},
                      {"paced_median_ms", in_section(name, "/latency_ms/median"), on_page},
                      {"paced_ratio", in_section(name, "/versus_tight/ratio"), on_page},
                      {"paced_energy_mj", in_section(name, "/energy/mj_per_inference"), on_page},
                      {"paced_frames", in_section(name, "/frames"), on_page},
                      {"missed_frames", in_section(name, "/missed"), on_page},
                      {"", missed_share, in_exports, "missed", Unit::share, Basis::calls}},
          .estimate = estimate,
          .describe = describe,
          .tabulate = tabulate};
}

}  // namespace infermeter::pace_pass
