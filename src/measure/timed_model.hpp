#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "measure/loading.hpp"
#include "measure/observations.hpp"
#include "measure/spread.hpp"
#include "measure/worker_client.hpp"
#include "record/job.hpp"

namespace infermeter {

// One subject while it is measured. The first step that fails records the error and ends the
// worker, and later steps then do nothing, so the other sides of a comparison go on.
class TimedModel {
 public:
  // A side that `takes_turns` is suspended between its steps.
  TimedModel(const Subject& subject, const Method& method, Observations checked, bool takes_turns,
             Clock& clock);

  // Starts a worker, loads the model and warms it up.
  void launch(const Launcher& launcher, std::optional<int> core);
  // The same in another side's worker, which must have taken turns too.
  void take_over(OpenWorker used);
  OpenWorker hand_over() { return {std::move(worker_), seen_.runtime.value()}; }
  // For a launch that is to take less time than a usual one.
  void fit_warm_up_to(Duration launch_length);
  // After a pause. It forgets its rounds.
  void warm_up_again();
  // Confines the worker to the core that it last ran on.
  std::optional<int> stay_on_core();
  void begin_round(Duration since_start);
  void time_block(Duration duration);
  // `baseline` has timed its blocks in turn with this side's.
  void end_round(const TimedModel* baseline);
  // Reads the peak memory. Returns the time of the transfer pass, if it ran.
  Duration take_stock();
  // The same, and then it ends the worker.
  Duration retire();

  bool failed() const { return seen_.error.has_value(); }
  // How many samples this round still lacks.
  std::int64_t samples_owed() const;
  Duration typical_call() const { return typical_call_; }
  const Observations& observations() const { return seen_; }

 private:
  template <typename Step>
  void attempt(Step step);
  void load();
  void warm_up();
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
  std::vector<double> block_levels_;  // Of this round.
  TimedCalls round_calls_;
  Observations seen_;
};

}  // namespace infermeter
