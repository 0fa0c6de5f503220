#pragma once

#include <vector>

#include "base/random.hpp"
#include "predict/kernel_costs.hpp"
#include "predict/sample.hpp"

namespace infermeter::predict {

// A sampler chooses the networks that a device is learned from. The families take turns, dear
// networks are rarer than cheap ones, and of two it takes the one whose kernels are known less
// well.
class Sampler {
 public:
  struct Plan {
    std::optional<std::int64_t> batch;     // Without this, most networks have one sample.
    std::optional<bool> keeps_sizes_open;  // Without this, half of them do.
    Duration budget{};
    std::uint64_t seed = 0;
  };

  // `made` is the number of samples that an earlier start has left.
  Sampler(const Plan& plan, std::size_t made);

  // Returns described samples without times, which should take at most about `length` to measure.
  // `rough` is what has been learned so far, if anything.
  std::vector<Sample> next(const std::vector<Sample>& made, const KernelCosts* rough,
                           Duration length);
  // Tells how long the last ones did take.
  void note_time(Duration taken);

 private:
  double seconds_for(const Sample& sample) const;
  Sample draw(std::size_t family);

  Plan plan_;
  Random random_;
  std::size_t turn_;
  stats::Terms prices_;  // These give a network's milliseconds from its bulk.
  double planned_s_ = 0;
  double slowness_ = 1;  // Jobs take this many times as long as planned.
};

}  // namespace infermeter::predict
