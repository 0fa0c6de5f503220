#include <algorithm>
#include <numeric>

#include "base/lists.hpp"
#include "base/system/cores.hpp"
#include "measure/load_generator.hpp"
#include "measure/rounds.hpp"
#include "passes/spec.hpp"
#include "passes/wording.hpp"

// The pass that divides a pipeline's frame among its stages, and times each of them by itself.
namespace infermeter::stage_times_pass {
namespace {

using namespace std::chrono_literals;

constexpr const char* name = "stage_times";
constexpr Duration stage_turn = 8ms;
constexpr int fewest_turns = 3;
constexpr int most_turns_per_launch = 12;
constexpr int most_launches = 6;
constexpr double notable_interference = 1.25;

// Each turn gives the stage's time over that of the frame beside it.
struct Shares {
  std::vector<double> within;
  std::vector<double> alone;

  INFERMETER_JSON_FIELDS(Shares, within, alone)
};

// The first calls after a pause refill the caches, and wake the runtime's threads.
Block take_turn(WorkerClient& worker) {
  worker.resume();
  Block block = worker.time_block({.duration = stage_turn, .discarded_calls = 2});
  worker.suspend();
  return block;
}

class StageTimes final : public Pass {
 public:
  using Pass::Pass;

  void run(Measurements all) override {
    for (Measurement& one : all) {
      if (one.subject.stages.empty()) continue;
      std::vector<Shares> seen(one.subject.stages.size());
      one.attempt(name, [&] {
        run_rounds({"stages alone", method_.budget / 3,
                    [&](int /*round*/) { add_launch(one, seen); }, most_launches},
                   testbed_.clock, context_.on_progress);
      });
      one.observe(name, seen);
    }
  }

 private:
  void add_launch(const Measurement& one, std::vector<Shares>& seen) const {
    std::optional<int> core;
    const auto launch = [&](const Subject& subject) {
      std::unique_ptr<WorkerClient> worker = launch_warm(subject, method_, testbed_);
      // Cores differ, so models of one thread share the first one's.
      if (!core && one.setup.threads == 1 && one.setup.device == "cpu") core = worker->last_core();
      if (core) worker->confine_to({*core});
      worker->suspend();
      return worker;
    };
    const auto whole = launch(one.subject);
    // The pipeline keeps a device that only one process can hold.
    const auto alone = transformed(one.subject.stages, [&](const Subject& stage) {
      return stage.holds_device ? nullptr : launch(stage);
    });
    const StayOnCore busy(core);
    const Duration end = testbed_.clock.now() + method_.budget / 12;
    for (int turn = 0;
         turn < fewest_turns || (turn < most_turns_per_launch && testbed_.clock.now() < end);
         ++turn) {
      const Block frames = take_turn(*whole);
      const double all_ms =
          to_ms(std::max(std::reduce(frames.stage_times.begin(), frames.stage_times.end()), 1ns));
      for (std::size_t i = 0; i < seen.size(); ++i) {
        seen[i].within.push_back(to_ms(frames.stage_times.at(i)) / all_ms);
        if (!alone[i]) continue;
        seen[i].alone.push_back(calls_of(take_turn(*alone[i])).mean_ms *
                                one.subject.point.stages[i].calls / calls_of(frames).mean_ms);
      }
    }
  }
};

void summarise(const Json& observations, Record& record) {
  const std::vector<Shares> seen = observations.back();
  std::vector<StageRecord> stages = stages_in(record);
  if (stages.empty() || !record.latency_ms) return;
  const std::vector<double> shares =
      transformed(seen, [](const Shares& each) { return stats::median(each.within); });
  const double frame_ms = record.latency_ms->median;
  double alone_ms = 0;
  for (std::size_t i = 0; i < stages.size(); ++i) {
    stages[i].ms = frame_ms * shares.at(i) / std::reduce(shares.begin(), shares.end());
    if (!seen[i].alone.empty()) stages[i].alone_ms = frame_ms * stats::median(seen[i].alone);
    alone_ms += stages[i].alone_ms.value_or(*stages[i].ms);
  }
  record.sections[stages_section] = stages;
  if (frame_ms <= notable_interference * alone_ms) return;
  warn(record.warnings, "stages_interfere",
       "A frame takes {:.2f} times as long as its stages alone, which take each other's {}",
       frame_ms / alone_ms,
       record.threads > 1
           ? "cores: a runtime's idle threads spin. Use fewer threads, or turn its spinning off."
           : "caches. Plan with the frame's time.");
}

std::string times_of(const StageRecord& stage) {
  return fmt::format("{} (alone {})", or_dash(stage.ms, format_ms),
                     or_dash(stage.alone_ms, format_ms));
}

void describe(std::vector<Row>& lines, const Record& record) {
  for (const StageRecord& stage : stages_in(record)) {
    lines.push_back(
        {"stage",
         fmt::format("{}: {}; {} call{} on {}, {}, {}, batch {}, threads {}{}", stage.name,
                     times_of(stage), stage.calls, stage.calls == 1 ? "" : "s", stage.runtime,
                     stage.device, stage.precision, stage.batch, stage.threads,
                     stage.accuracy ? "; accuracy " + format_score(*stage.accuracy) : "")});
  }
}

Cell all_times(const Record& record) {
  const auto named = [](const StageRecord& stage) { return stage.name + ": " + times_of(stage); };
  return cell(join(transformed(stages_in(record), named), "; "));
}

PassRow tabulate(const Record& record) {
  return {"For each frame", {"stages"}, {std::get<std::string>(all_times(record))}};
}

}  // namespace

PassSpec spec() {
  return {.name = name,
          .field = stages_section,
          .applies_to = is_pipeline,
          .runs_once = true,
          .start = start_pass<StageTimes>,
          .summarise = summarise,
          .figures = {{stages_section, all_times, Shown::on_page}},
          .describe = describe,
          .tabulate = tabulate};
}

}  // namespace infermeter::stage_times_pass
