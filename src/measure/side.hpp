#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "measure/launch.hpp"
#include "measure/loading.hpp"
#include "measure/observations.hpp"
#include "record/job.hpp"

namespace infermeter {

// One subject while it is measured. The first step that fails records the error and ends the
// worker, and later steps then do nothing, so the other sides of a comparison go on.
class Side {
 public:
  // A side that `takes_turns` is suspended between its steps.
  Side(const Subject& subject, const Method& method, Observations vetted, bool takes_turns,
       Clock& clock);

  // Starts a worker, loads the model and warms it up.
  void launch(const Launcher& launcher, std::optional<int> core);
  // Confines the worker to the core that it last ran on.
  std::optional<int> stay_on_core();
  void begin_round(Duration since_start);
  void time_block(Duration duration);
  // `baseline` has timed its blocks in turn with this side's.
  void end_round(const Side* baseline);
  // Reads the peak memory and ends the worker. Returns the time of the transfer pass, if it ran.
  Duration retire();

  bool failed() const { return seen_.error.has_value(); }
  // How many samples this round still lacks.
  std::int64_t samples_owed() const;
  Duration typical_call() const { return typical_call_; }
  const Observations& observations() const { return seen_; }

 private:
  template <typename Step>
  void attempt(Step step);
  void warm_up();
  Block note_level(Block block);

  const Subject& subject_;
  Method method_;
  bool takes_turns_;
  Clock& clock_;

  Loading loading_;
  std::unique_ptr<Launch> worker_;
  Duration typical_call_{};
  std::vector<double> block_levels_;  // Of this round.
  Observations seen_;
};

}  // namespace infermeter
