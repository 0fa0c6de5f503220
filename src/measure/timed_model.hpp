#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "measure/loading.hpp"
#include "measure/spread.hpp"
#include "measure/worker_client.hpp"
#include "record/job.hpp"
#include "record/record.hpp"

namespace infermeter {

// What it took to start a model in one worker.
struct Launch {
  LoadReport load;
  Duration first_run{};
  Duration warm_up{};
  bool settled = false;
  std::int64_t peak_bytes = 0;
};

struct Timings {
  std::optional<std::string> error;
  std::optional<RuntimeBuild> runtime;
  std::vector<Launch> launches;
  std::vector<Round> rounds;
  std::vector<double> ratios;  // Each round has one ratio to the baseline.
  std::optional<TensorReport> tensors;

  // These are sums over the timed blocks.
  std::int64_t samples = 0;
  std::int64_t calls = 0;
  Duration wall_time{};
  Duration cpu_time{};
  Duration time_preempted{};
};

// One subject while its calls are timed. The first step that fails keeps the error and ends the
// worker, and later steps then do nothing, so that the other models of a comparison go on.
class TimedModel {
 public:
  // A model that `takes_turns` is suspended between its steps.
  TimedModel(const Subject& subject, const Method& method, int threads, bool takes_turns,
             Clock& clock);

  // Starts a worker, loads the model and warms it up, on the core if one is given.
  void launch(const Launcher& launcher, std::optional<int> core = {});
  // Does the same in a spare worker, or in that of another model.
  void take_over(OpenWorker suspended, std::optional<int> core = {});
  // The worker is suspended only if the model takes turns.
  OpenWorker hand_over() { return {std::move(worker_), seen_.runtime.value()}; }
  // Shortens the warm-up, for a launch that is to take less time than a usual one.
  void fit_warm_up_to(Duration launch_length);
  // Confines the worker to the core that it last ran on.
  std::optional<int> stay_on_core();
  void move_to(int core) { move_within({core}); }
  void move_within(const std::vector<int>& cores);
  std::optional<int> last_core() { return worker_ ? worker_->last_core() : std::nullopt; }
  void begin_round(Duration since_start);
  void time_block(Duration duration, int min_calls = 1);
  // `baseline` has timed its blocks in turn with this model's.
  void end_round(const TimedModel* baseline);
  // Gives the last round's calm times a chance on another of these cores, and changes no other
  // figure. The worker stays there if that core is calmer.
  void try_another_core(const std::vector<int>& cores, Duration duration);
  // Reads the peak memory. Returns the time of the transfer pass, if it ran.
  Duration take_stock();
  // Takes stock, and then ends the worker.
  Duration retire();

  void fail(std::string error) { seen_.error = std::move(error); }
  bool failed() const { return seen_.error.has_value(); }
  // How many samples this round still lacks.
  std::int64_t samples_owed() const;
  Duration typical_call() const { return typical_call_; }
  const Timings& timings() const { return seen_; }

 private:
  template <typename Step>
  void attempt(Step step);
  void load_and_warm_up(OpenWorker open, std::optional<int> core);
  void warm_up();
  bool has_long_generations() const;
  Block note_level(Block block);

  const Subject& subject_;
  Method method_;
  bool takes_turns_;
  Clock& clock_;
  double warm_up_scale_ = 1;
  Duration longest_warm_up_;

  Loading loading_;
  std::unique_ptr<WorkerClient> worker_;
  Duration typical_call_{};
  std::int64_t next_of_data_ = 0;
  std::vector<double> block_levels_;  // These are the levels of this round's blocks.
  TimedCalls round_calls_;
  std::vector<Stretch> stretches_;
  std::vector<TokenTimes> generations_;
  Timings seen_;
};

}  // namespace infermeter
