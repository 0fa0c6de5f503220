#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "runtimes/backend.hpp"

namespace infermeter {

// Several loaded models as one, whose call is a frame: each stage in order, so many times.
class Pipeline final : public LoadedModel {
 public:
  struct Stage {
    std::string name;
    int calls = 1;
    std::vector<Tensor> inputs;  // They have the model's own names.
    std::unique_ptr<LoadedModel> model;
    EffectiveSettings settings;
    Duration time{};
  };

  explicit Pipeline(Clock& clock) : clock_(clock) {}

  // The stage stays where it is.
  Stage& add(Stage stage) { return stages_.emplace_back(std::move(stage)); }
  // Returns each stage's time since this was last asked.
  std::vector<Duration> take_times();

  EffectiveSettings settings() const override;
  void copy_in(const std::vector<Tensor>& inputs) override;
  void run() override;
  void reset_state() override;
  std::vector<Tensor> outputs() override;
  void copy_out() override;

 private:
  Clock& clock_;
  std::deque<Stage> stages_;
};

}  // namespace infermeter
