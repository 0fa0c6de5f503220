#include "worker/pipeline.hpp"

#include <utility>

namespace infermeter {

std::vector<Duration> Pipeline::take_times() {
  std::vector<Duration> times;
  for (Stage& stage : stages_) times.push_back(std::exchange(stage.time, {}));
  return times;
}

EffectiveSettings Pipeline::settings() const {
  EffectiveSettings whole;
  for (const Stage& stage : stages_) {
    const EffectiveSettings& own = stage.settings;
    whole.run_moves_inputs |= own.run_moves_inputs;
    whole.run_moves_outputs |= own.run_moves_outputs;
    if (own.state && whole.state != "reset") whole.state = own.state;
    for (const auto& [key, value] : own.others) whole.others[stage.name + "/" + key] = value;
    for (const auto& [code, message] : own.warnings)
      whole.warnings.push_back({code, fmt::format("Stage '{}': {}", stage.name, message)});
  }
  return whole;
}

void Pipeline::copy_in(const std::vector<Tensor>& inputs) {
  std::size_t next = 0;
  for (Stage& stage : stages_) {
    for (Tensor& input : stage.inputs) {
      input.bytes = inputs.at(next).bytes;
      input.strings = inputs[next++].strings;
    }
    stage.model->copy_in(stage.inputs);
  }
}

void Pipeline::run() {
  Duration last = clock_.now();
  for (Stage& stage : stages_) {
    try {
      for (int call = 0; call < stage.calls; ++call) stage.model->run();
    } catch (const Failure& failure) {
      throw Failure("stage '{}': {}", stage.name, failure.what());
    }
    const Duration now = clock_.now();
    stage.time += now - std::exchange(last, now);
  }
}

void Pipeline::reset_state() {
  for (Stage& stage : stages_) {
    if (stage.settings.state == "reset") stage.model->reset_state();
  }
}

std::vector<Tensor> Pipeline::outputs() {
  std::vector<Tensor> all;
  for (Stage& stage : stages_) {
    for (Tensor& output : stage.model->outputs())
      all.emplace_back(std::move(output)).spec.name.insert(0, stage.name + "/");
  }
  return all;
}

void Pipeline::copy_out() {
  for (Stage& stage : stages_) stage.model->copy_out();
}

}  // namespace infermeter
