#include <algorithm>

#include "base/machine/target.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "measure/outputs/agreement.hpp"
#include "measure/outputs/reference.hpp"
#include "measure/outputs/widening.hpp"
#include "measure/rounds.hpp"
#include "measure/spread.hpp"
#include "measure/usb_watch.hpp"
#include "passes/isolation/isolation.hpp"
#include "stats/descriptive.hpp"
#include "stats/interval.hpp"

namespace infermeter::isolation_pass {
namespace {

using namespace std::chrono_literals;

constexpr Duration piece_turn = 2ms;
constexpr int most_piece_launches = 12;
constexpr std::int64_t kept_samples_per_launch = 20;

// One subject's pieces, which one worker holds in turn. A failure marks the piece and ends the
// worker, and the next piece gets a new one.
class PieceTimer {
 public:
  PieceTimer(const Measurement& one, const Testbed& testbed)
      : subject_(one.subject), setup_(one.setup), testbed_(testbed), seen_(subject_.parts.size()) {
    for (std::size_t i = 0; i < seen_.size(); ++i) seen_[i].layer.error = subject_.parts[i].error;
  }

  bool has_device() try {
    if (subject_.parts.empty()) return false;
    launch();
    if (subject_.point.device != "cpu")
      worker_->identify(Loading(subject_, setup_.method, setup_.threads).settings());
    end_launch();
    return true;
  } catch (const Failure&) {
    return false;  // The record has the same error.
  }

  void load(std::size_t piece) {
    samples_.clear();
    attempt(piece, [&](Seen& seen) {
      const Subject& subject = subject_.parts[piece];
      const Loading loading(subject, setup_.method, setup_.threads);
      const bool is_new = seen.levels_ms.empty();
      if (is_new && subject_.quantised && tells_precision(subject))
        seen.layer.precision = principal_precision(kernels_of_one_call(loading, *worker_));
      if (is_new) loading.compile(*worker_);
      loading.load(*worker_);
      seen.first_runs_ms.push_back(to_ms(worker_->time_block({}).wall_time));
      if (is_new) check_piece(subject);
      if (is_new && watches_usb(subject, setup_.method)) watch(loading, seen.layer);
      worker_->time_block({.duration = piece_turn});
    });
  }

  void take_turn(std::size_t piece) {
    attempt(piece, [&](Seen& /*seen*/) {
      const Block block = worker_->time_block(
          {.duration = piece_turn, .min_calls = 2, .discarded_calls = 1, .max_samples = 100});
      samples_.insert(samples_.end(), block.samples.begin(), block.samples.end());
    });
  }

  void end_piece(std::size_t piece) {
    Seen& seen = seen_[piece];
    const std::int64_t owed =
        (setup_.method.min_samples + stats::fewest_rounds - 1) / stats::fewest_rounds;
    while (!seen.layer.error && std::ssize(samples_) < owed) take_turn(piece);
    if (seen.layer.error) return;
    seen.levels_ms.push_back(level_ms(samples_));
    std::sample(samples_.begin(), samples_.end(), std::back_inserter(seen.layer.samples_ns),
                std::max(owed, kept_samples_per_launch), Random(seen.levels_ms.size()));
  }

  void end_launch() { worker_.reset(); }
  std::size_t pieces() const { return seen_.size(); }

  void add_to(Observation& observation) const {
    if (usb_problem_) observation.usb_problem = usb_problem_;
    for (const Seen& seen : seen_) {
      Layer& layer = observation.layers.emplace_back(seen.layer);
      layer.device = subject_.point.device;
      if (layer.error) continue;
      const stats::Interval interval = stats::median_interval(seen.levels_ms);
      layer.ms = interval.estimate;
      layer.ci_low = interval.low;
      layer.ci_high = interval.high;
      if (!is_over_rpc(subject_.point.target))
        layer.first_run_ms = stats::median(seen.first_runs_ms);
    }
  }

 private:
  struct Seen {
    Layer layer;
    std::vector<double> levels_ms;
    std::vector<double> first_runs_ms;
  };

  void launch() { worker_ = open_worker(testbed_.launcher, subject_.point, setup_.method).process; }

  void attempt(std::size_t piece, const std::function<void(Seen&)>& step) {
    Seen& seen = seen_[piece];
    if (seen.layer.error) return;
    try {
      worker_ ? worker_->resume() : launch();
      step(seen);
      worker_->suspend();
    } catch (const Failure& failure) {
      seen.layer.error = one_line(failure.what());
      worker_.reset();
    }
  }

  // The check comes after the first call, as did the whole model's expected values.
  void check_piece(const Subject& piece) {
    const std::vector<Tensor> outputs = worker_->outputs();
    if (piece.point.device != "cpu") {
      if (const auto left = worker_->cpu_nodes(); left && !left->empty())
        throw Failure("{} leaves {} to the CPU", piece.point.device, join(*left));
    }
    if (piece.expected.empty() || setup_.method.no_output_check) return;
    const OutputCheck check =
        check_against(outputs, piece.expected, piece.outputs,
                      tolerance_for(setup_.precision, setup_.method.output_tolerance));
    // Where the reference has NaN there is nothing to compare with.
    if (check.passed != false || check_alone(piece.expected, "").passed == false) return;
    const std::optional<std::string> advice = overflow_advice(piece, testbed_.platform);
    throw Failure("{}{}", check.reason.value(), advice ? ". " + *advice : "");
  }

  void watch(const Loading& loading, Layer& layer) try {
    loading.load(*worker_);
    layer.usb = watch_usb(*worker_, setup_.method);
  } catch (const WorkerCrashed&) {
    throw;
  } catch (const Failure& failure) {
    usb_problem_ = one_line(failure.what());
  }

  const Subject& subject_;
  Setup setup_;
  const Testbed& testbed_;
  std::vector<Seen> seen_;
  std::unique_ptr<WorkerClient> worker_;
  std::vector<Duration> samples_;  // These are the loaded piece's.
  std::optional<std::string> usb_problem_;
};

// A model that failed as a whole has its pieces timed too, if its device is there.
class IsolationPass final : public Pass {
 public:
  using Pass::Pass;

  void run(Measurements all) override {
    // A model counts as one stage, and each stage has a timer for each subject.
    std::map<std::size_t, std::vector<PieceTimer>> by_stage;
    std::vector<Measurement*> timed;
    for (Measurement& one : all) {
      std::vector<PieceTimer> own;
      if (one.subject.stages.empty()) own.emplace_back(one, testbed_);
      for (const Measurement& stage : stages_of(one, testbed_)) own.emplace_back(stage, testbed_);
      if (!std::ranges::all_of(own, &PieceTimer::has_device)) continue;
      for (std::size_t i = 0; i < own.size(); ++i) by_stage[i].push_back(std::move(own[i]));
      timed.push_back(&one);
    }
    if (timed.empty()) return;
    const auto take = [&](int round) {
      for (auto& [stage, timers] : by_stage) launch_each(timers, round);
    };
    const int launches =
        run_rounds({layers_field, method_.budget * std::ssize(timed), take, most_piece_launches},
                   testbed_.clock, context_.on_progress);
    for (std::size_t i = 0; i < timed.size(); ++i) {
      Observation seen{.launches = launches};
      for (const auto& [stage, timers] : by_stage) timers[i].add_to(seen);
      timed[i]->visit.observations[name] = seen;
    }
  }

 private:
  // Each launch goes through all pieces, so that a piece's launches are spread over time.
  void launch_each(std::vector<PieceTimer>& timers, int round) const {
    const std::size_t pieces = timers[0].pieces();
    for (std::size_t piece = 0; piece < pieces; ++piece) {
      context_.on_progress({round, static_cast<double>(piece) / static_cast<double>(pieces),
                            fmt::format("layers, launch {}", round + 1)});
      for (PieceTimer& timer : timers) timer.load(piece);
      for (const int turn : {0, 1})
        for_each_in_turn(timers, turn, [&](PieceTimer& timer) { timer.take_turn(piece); });
      for (PieceTimer& timer : timers) timer.end_piece(piece);
    }
    for (PieceTimer& timer : timers) timer.end_launch();
  }
};

void summarise(const Json& observations, Record& record) {
  const Observation seen = observations.back();
  record.layers = seen.layers;
  record.layer_pass = {.isolated = true, .launches = seen.launches};
  reconcile_layers(record);
  if (!seen.usb_problem) return;
  record.missing["layers.usb"] = *seen.usb_problem;
  warn(record.warnings, "no_usb_split",
       "Some layers' USB traffic has no figures: {}. Check --usbmon.", *seen.usb_problem);
}

}  // namespace

PassSpec spec() {
  return {.name = name,
          .field = layers_field,
          .options = {{.key = name}},  // The command `layers` has the flag.
          .works_over_rpc = true,
          .times_parts = true,
          .start = start_pass<IsolationPass>,
          .summarise = summarise};
}

}  // namespace infermeter::isolation_pass
