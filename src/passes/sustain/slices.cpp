#include <algorithm>
#include <utility>

#include "base/random.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "measure/power/wattmeter.hpp"
#include "passes/sustain/sustain.hpp"

namespace infermeter::sustain_pass {
namespace {

using namespace std::chrono_literals;

constexpr const char* option = "sustain_s";

constexpr Duration shortest_slice = 100ms;
constexpr Duration longest_first_slice = 1s;
constexpr int time_run_per_time_stopped = 50;
constexpr std::int64_t fewest_slices = 8;
constexpr std::int64_t most_slices = 300;
constexpr int samples_per_slice = 1000;
constexpr Duration longest_cooling = 2min;
constexpr double cool_enough_c = 2;

class SustainedRun {
 public:
  SustainedRun(const Job& job, const Testbed& testbed, LoadGenerator& model)
      : testbed_(testbed),
        model_(model),
        length_(from_seconds(job.method.passes.at(option))),
        load_(job.method.pace ? Load::paced : Load::tight) {
    with_sensor([&] { meter_.emplace(job, testbed).start(model); });
  }

  // Lets the machine cool from `heated_for` of work, towards its `cold` state.
  void cool_down(const MachineState& cold, Duration heated_for) {
    const Duration start = testbed_.clock.now();
    const Duration longest = std::min(length_ / 2, longest_cooling);
    model_.keep(Load::idle, std::min(heated_for, longest / 2));
    const auto excess_c = [&] {
      const std::optional<double> now_c = testbed_.read_state().hottest_c();
      return now_c && cold.hottest_c() ? *now_c - *cold.hottest_c() : 0;
    };
    while (excess_c() > cool_enough_c && testbed_.clock.now() - start < longest)
      model_.keep(Load::idle, 250ms);
    if (const double excess = excess_c(); excess > cool_enough_c) seen_.warmer_by_c = excess;
    seen_.rested = testbed_.clock.now() - start;
  }

  Observation run(const ProgressListener& on_progress) {
    const std::int64_t slices = std::clamp(length_ / shortest_slice, fewest_slices, most_slices);
    for (Duration done{}; done < length_ || std::ssize(seen_.slices) < fewest_slices;) {
      on_progress({0, to_ms(done) / to_ms(length_), "sustain"});
      // Slices end on a grid, so that one that overruns does not move the rest.
      const Duration end = length_ * (done / (length_ / slices) + 1) / slices;
      // A burst may be over within a long run's first slice.
      const Block block =
          model_.keep(load_, std::min(end - done, std::max(longest_first_slice, done / 8)));
      seen_.slices.push_back({block.start, block.end, level_ms(block.samples), thinned(block),
                              block.late, block.dropped});
      done = block.end - seen_.slices.front().start;
      add_state(seen_.slices.back(), done);
      with_sensor([&] { add_power(); });
    }
    with_sensor([&] {
      meter_->read_past(model_, load_, seen_.slices.back().end);
      add_power();
      meter_->require_alive(model_, load_, seen_.slices.back().end);
      seen_.source = meter_->log().sensor().name;
      seen_.settling = meter_->settling_time();
    });
    seen_.state_at_end = testbed_.read_state();
    return seen_;
  }

 private:
  void with_sensor(const std::function<void()>& step) {
    if (seen_.why_no_power) return;
    try {
      step();
    } catch (const SensorFailure& failure) {
      meter_.reset();
      seen_.why_no_power = one_line(failure.what());
    }
  }

  TimedCalls thinned(const Block& block) {
    TimedCalls timed = calls_of(block);
    const std::vector<double> all = std::exchange(timed.samples_ms, {});
    std::sample(all.begin(), all.end(), std::back_inserter(timed.samples_ms), samples_per_slice,
                thinning_);
    return timed;
  }

  // The model rests meanwhile, and some kernels take 10 ms for each core's clock.
  void add_state(Slice& slice, Duration done) {
    if (time_run_per_time_stopped * stopped_ > done) return;
    const Duration start = testbed_.clock.now();
    slice.state = testbed_.read_state();
    stopped_ += testbed_.clock.now() - start;
  }

  void add_power() {
    PowerLog& log = meter_->log();
    log.update();
    for (; powered_ < seen_.slices.size() && log.covers(seen_.slices[powered_].end); ++powered_) {
      Slice& slice = seen_.slices[powered_];
      slice.watts = log.total_watts(slice.start, slice.end);
      log.forget_before(slice.end);
    }
  }

  const Testbed& testbed_;
  LoadGenerator& model_;
  Duration length_;
  Load load_;
  std::optional<Wattmeter> meter_;
  Observation seen_;
  Random thinning_{0};
  Duration stopped_{};
  std::size_t powered_ = 0;  // The power of so many slices is known.
};

class SustainPass final : public Pass {
 public:
  using Pass::Pass;

  // The subjects cannot take turns, since each needs the machine's heat to itself.
  void run(Measurements all) override {
    for (Measurement& one : all) one.attempt(name, [&] { run_alone(one); });
  }

 private:
  void run_alone(Measurement& one) {
    const Duration heated_for = testbed_.clock.now() - one.start;
    context_.on_progress({0, 0, "cool down"});
    const std::unique_ptr<WorkerClient> worker = launch_warm(one.subject, method_, testbed_);
    LoadGenerator model(*worker, testbed_.clock, method_.pace);
    SustainedRun run(context_.job, testbed_, model);
    run.cool_down(one.state_at_start, heated_for);
    const Observation seen = run.run(context_.on_progress);
    one.observe(name, seen);
    if (any_pass(method_, &PassSpec::needs_power_sensor) && one.visit.failed_passes.empty() &&
        seen.why_no_power)
      one.visit.failed_passes["sustain.sustained_watts"] = *seen.why_no_power;
  }
};

void read_length(Method& method, const std::string& text) {
  const Duration length = parse_duration(text);
  if (length < 1s) throw BadInput("it takes at least 1s");
  method.passes[option] = to_seconds(length);
}

}  // namespace

PassSpec spec() {
  return {
      .name = name,
      .position = 3,
      .options = {{"--sustain", "TIME", "Also run this long, to see throttling", option,
                   read_length, false}},
      .is_too_long_for_visits = true,
      .activity = "watch for throttling (--sustain)",
      .start = start_pass<SustainPass>,
      .summarise = summarise,
      .section_types = {{name, through_type<Sustain>}},
      .figures = {{"burst_ms", in_section(name, "/burst_ms")},
                  {"sustained_ms", in_section(name, "/sustained_ms")},
                  {"sustained_watts", in_section(name, "/sustained_watts")},
                  {"slowdown_onset_s", in_section(name, "/onset_s")}},
      .estimate = estimate,
      .describe = describe,
      .tabulate = tabulate,
      .chart = [](const Record& record) { return record.section<Json>(name).value_or(Json()); }};
}

}  // namespace infermeter::sustain_pass
