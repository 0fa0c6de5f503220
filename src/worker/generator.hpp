#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/random.hpp"
#include "runtimes/profiling.hpp"
#include "worker/protocol.hpp"

namespace infermeter {

// A language model whose call is one generation: the prompt, and then always as many greedy steps
// as were asked for. Its only input is the prompt, and its output the last step's scores.
class Generator final : public ProfiledModel {
 public:
  Generator(std::unique_ptr<LoadedModel> model, GenerationPlan plan, Clock& clock);

  // The calls from now on end with the first token, if `prompts_only`.
  void start_block(bool prompts_only);
  void add_to(Block& block);
  // This follows a whole generation.
  Generated last_generation();
  Scores score(const ScoreRequest& request);

  EffectiveSettings settings() const override;
  void copy_in(const std::vector<Tensor>& inputs) override;
  void run() override;
  void reset_state() override;
  std::vector<Tensor> outputs() override;
  void copy_out() override {}
  std::optional<std::vector<std::string>> cpu_nodes() override { return model_->cpu_nodes(); }
  void start_profile() override;
  KernelProfile take_profile() override;

 private:
  // Feeds the prompt, or else the tokens in `next_`, and leaves the likeliest tokens there.
  void step(std::int64_t made);
  std::string_view scores_of(std::int64_t sequence) const;
  void note_times();

  std::unique_ptr<LoadedModel> model_;
  GenerationPlan plan_;
  std::unique_ptr<Decoder> decoder_;
  Clock& clock_;
  std::vector<std::int64_t> prompt_;
  std::vector<std::int64_t> next_;
  Logits logits_;
  bool has_empty_cache_ = false;
  bool prompts_only_ = false;
  Generated generated_;
  std::vector<Duration> token_times_;
  Duration steps_in_runtime_{};

  // These cover the present block.
  std::vector<TokenTimes> kept_;
  std::uint64_t calls_ = 0;
  Duration prompt_time_{};
  Random thinning_{0};
};

// Returns the first position of the highest of these floating values.
std::int64_t position_of_highest(DType dtype, std::string_view values);

}  // namespace infermeter
