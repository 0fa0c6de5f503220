#include "passes/isolation/pieces.hpp"

#include <algorithm>

#include "base/machine/target.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "measure/loading.hpp"
#include "measure/outputs/agreement.hpp"
#include "measure/outputs/reference.hpp"
#include "measure/outputs/widening.hpp"
#include "passes/summary.hpp"
#include "passes/usb/usb.hpp"
#include "stats/descriptive.hpp"
#include "stats/interval.hpp"
#include "stats/stopping.hpp"

namespace infermeter {
namespace {

using namespace std::chrono_literals;

constexpr Duration piece_turn = 2ms;
constexpr int most_piece_launches = 12;
constexpr std::int64_t kept_samples_per_launch = 20;

// One subject's pieces, which one worker holds in turn. A failure marks the piece and ends the
// worker, and the next piece gets a new one.
class PieceTimer {
 public:
  PieceTimer(const Subject& subject, const Record& record, const Testbed& testbed)
      : subject_(subject), record_(record), testbed_(testbed), seen_(subject.pieces.size()) {
    for (std::size_t i = 0; i < seen_.size(); ++i) seen_[i].layer.error = subject.pieces[i].error;
  }

  bool has_device() try {
    if (subject_.pieces.empty()) return false;
    launch();
    if (subject_.point.device != "cpu")
      worker_->identify(Loading(subject_, record_.method, record_.threads).settings());
    return true;
  } catch (const Failure&) {
    return false;  // The record has the same error.
  }

  void load(std::size_t piece) {
    samples_.clear();
    attempt(piece, [&](Seen& seen) {
      const Subject& subject = subject_.pieces[piece];
      const Loading loading(subject, record_.method, record_.threads);
      const bool is_new = seen.levels_ms.empty();
      if (is_new && subject_.quantised && tells_precision(subject))
        seen.layer.precision = principal_precision(kernels_of_one_call(loading, *worker_));
      if (is_new) loading.compile(*worker_);
      loading.load(*worker_);
      seen.first_runs_ms.push_back(to_ms(worker_->time_block({}).wall_time));
      if (is_new) check_piece(subject);
      if (is_new && watches_usb(subject, record_.method)) watch(loading, seen.layer);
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
        (record_.method.min_samples + stats::fewest_rounds - 1) / stats::fewest_rounds;
    while (!seen.layer.error && std::ssize(samples_) < owed) take_turn(piece);
    if (seen.layer.error) return;
    seen.levels_ms.push_back(level_ms(samples_));
    std::sample(samples_.begin(), samples_.end(), std::back_inserter(seen.layer.samples_ns),
                std::max(owed, kept_samples_per_launch), Random(seen.levels_ms.size()));
  }

  void end_launch() { worker_.reset(); }

  std::vector<Layer> layers() const {
    std::vector<Layer> layers;
    for (const Seen& seen : seen_) {
      Layer& layer = layers.emplace_back(seen.layer);
      layer.device = subject_.point.device;
      if (layer.error) continue;
      const stats::Interval interval = stats::median_interval(seen.levels_ms);
      layer.ms = interval.estimate;
      layer.ci_low = interval.low;
      layer.ci_high = interval.high;
      if (!is_over_rpc(subject_.point.target))
        layer.first_run_ms = stats::median(seen.first_runs_ms);
    }
    return layers;
  }

  const std::optional<std::string>& usb_problem() const { return usb_problem_; }

 private:
  struct Seen {
    Layer layer;
    std::vector<double> levels_ms;
    std::vector<double> first_runs_ms;
  };

  void launch() {
    worker_ = open_worker(testbed_.launcher, subject_.point, record_.method).process;
  }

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

  // After its first call, like the whole model's when it gave the expected values.
  void check_piece(const Subject& piece) {
    const std::vector<Tensor> outputs = worker_->outputs();
    if (piece.point.device != "cpu") {
      if (const auto left = worker_->cpu_nodes(); left && !left->empty())
        throw Failure("{} leaves {} to the CPU", piece.point.device, join(*left));
    }
    if (piece.expected.empty() || record_.method.no_output_check) return;
    const OutputCheck check =
        check_against(outputs, piece.expected, piece.outputs,
                      tolerance_for(record_.precision, record_.method.output_tolerance));
    // Where the reference has NaN there is nothing to compare with.
    if (check.passed != false || check_alone(piece.expected, "").passed == false) return;
    const std::optional<std::string> advice = overflow_advice(piece, testbed_.platform);
    throw Failure("{}{}", check.reason.value(), advice ? ". " + *advice : "");
  }

  void watch(const Loading& loading, Layer& layer) try {
    loading.load(*worker_);
    layer.usb = watch_usb(*worker_, record_.method.usbmon.value());
  } catch (const WorkerCrashed&) {
    throw;
  } catch (const Failure& failure) {
    usb_problem_ = one_line(failure.what());
  }

  const Subject& subject_;
  const Record& record_;
  const Testbed& testbed_;
  std::vector<Seen> seen_;
  std::unique_ptr<WorkerClient> worker_;
  std::vector<Duration> samples_;  // Of the loaded piece.
  std::optional<std::string> usb_problem_;
};

}  // namespace

// Each launch goes through all pieces, so that a piece's launches are spread over time.
void time_pieces(std::vector<Record>& records, const Job& job, const Testbed& testbed,
                 const ProgressListener& on_progress) {
  std::map<std::size_t, PieceTimer> sides;
  std::size_t pieces = 0;
  for (std::size_t i = 0; i < records.size(); ++i) {
    PieceTimer side(job.subjects[i], records[i], testbed);
    if (!side.has_device()) continue;
    side.end_launch();
    sides.emplace(i, std::move(side));
    pieces = job.subjects[i].pieces.size();
  }
  const Duration start = testbed.clock.now();
  stats::Progress evidence;
  while (!stats::should_stop(evidence, job.method.budget * std::ssize(sides)) &&
         evidence.rounds < most_piece_launches) {
    for (std::size_t piece = 0; piece < pieces; ++piece) {
      on_progress({evidence.rounds, static_cast<double>(piece) / static_cast<double>(pieces),
                   fmt::format("layers, launch {}", evidence.rounds + 1)});
      for (auto& [position, side] : sides) side.load(piece);
      for (auto& [position, side] : sides) side.take_turn(piece);
      std::for_each(sides.rbegin(), sides.rend(),
                    [&](auto& side) { side.second.take_turn(piece); });
      for (auto& [position, side] : sides) side.end_piece(piece);
    }
    for (auto& [position, side] : sides) side.end_launch();
    evidence.elapsed = testbed.clock.now() - start;
    evidence.next_round = evidence.elapsed / ++evidence.rounds;
  }
  for (const auto& [position, side] : sides) {
    Record& record = records[position];
    record.layers = side.layers();
    record.layer_pass = {.isolated = true, .launches = evidence.rounds};
    if (side.usb_problem()) record.missing["layers.usb"] = *side.usb_problem();
  }
}

}  // namespace infermeter
