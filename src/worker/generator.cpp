#include "worker/generator.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <utility>

#include "base/lists.hpp"
#include "base/tensors/elements.hpp"

namespace infermeter {
namespace {

constexpr std::size_t most_kept_generations = 64;

// With a negative number's other bits flipped, floating values of any width are in the order of
// their bits as integers. A block without a branch compiles to vector instructions.
template <typename Bits>
std::int64_t highest_by_bits(std::string_view values) {
  constexpr std::int64_t block = 256;
  const auto key_at = [&](std::int64_t i) {
    Bits bits = 0;
    std::memcpy(&bits, values.data() + i * sizeof bits, sizeof bits);
    return static_cast<Bits>(bits < 0 ? bits ^ std::numeric_limits<Bits>::max() : bits);
  };
  const std::int64_t count = values.size() / sizeof(Bits);
  Bits highest = key_at(0);
  std::int64_t position = 0;
  for (std::int64_t first = 0; first < count; first += block) {
    Bits top = highest;
    const std::int64_t end = std::min(first + block, count);
    for (std::int64_t i = first; i < end; ++i) top = std::max(top, key_at(i));
    if (top > std::exchange(highest, top)) position = first;
  }
  while (key_at(position) != highest) ++position;
  return position;
}

// With Gumbel's noise added to each score, the highest is a draw from their softmax.
std::int64_t draw_token(DType dtype, std::string_view scores, Random& random) {
  std::pair<double, std::int64_t> best{-HUGE_VAL, 0};
  for (std::int64_t i = 0; i < std::ssize(scores) / byte_size(dtype, {1}); ++i) {
    const double noise = -std::log(-std::log(static_cast<double>(random.uniform())));
    best = std::max(best, {static_cast<double>(element_at(dtype, scores, i)) + noise, i});
  }
  return best.second;
}

}  // namespace

std::int64_t position_of_highest(DType dtype, std::string_view values) {
  if (dtype == DType::float32) return highest_by_bits<std::int32_t>(values);
  if (dtype == DType::float16 || dtype == DType::bfloat16)
    return highest_by_bits<std::int16_t>(values);
  throw Failure("the model's logits are {}, and not fp32, fp16 or bf16", dtype_name(dtype));
}

Generator::Generator(std::unique_ptr<LoadedModel> model, GenerationPlan plan, Clock& clock)
    : model_(std::move(model)),
      plan_(std::move(plan)),
      decoder_(model_->decoder(plan_)),
      clock_(clock),
      next_(plan_.batch),
      generated_{.token_ids = std::vector<std::int64_t>(plan_.generated_tokens)},
      token_times_(plan_.generated_tokens) {}

EffectiveSettings Generator::settings() const {
  EffectiveSettings own = model_->settings();
  own.inputs = {{prompt_input, DType::int64, {plan_.batch, plan_.prompt_tokens}}};
  own.run_moves_inputs = own.run_moves_outputs = true;
  own.state = "reset";
  return own;
}

void Generator::copy_in(const std::vector<Tensor>& inputs) {
  const std::string_view bytes = inputs.at(0).bytes.view();
  prompt_.resize(plan_.batch * plan_.prompt_tokens);
  if (bytes.size() != std::span(prompt_).size_bytes())
    throw Failure("the prompt does not have {} tokens", prompt_.size());
  std::memcpy(prompt_.data(), bytes.data(), bytes.size());
}

void Generator::reset_state() {
  if (!std::exchange(has_empty_cache_, true)) decoder_->empty_cache();
}

std::string_view Generator::scores_of(std::int64_t sequence) const {
  const std::int64_t rows = element_count(logits_.shape) / plan_.vocabulary / plan_.batch;
  const std::int64_t row_bytes = byte_size(logits_.dtype, {plan_.vocabulary});
  return {logits_.data + ((sequence + 1) * rows - 1) * row_bytes,
          static_cast<std::size_t>(row_bytes)};
}

void Generator::step(std::int64_t made) {
  has_empty_cache_ = false;
  logits_ = made == 0 ? decoder_->decode(prompt_, 0)
                      : decoder_->decode(next_, plan_.prompt_tokens + made - 1);
  const Shape& shape = logits_.shape;
  if (shape.size() < 2 || shape.front() != plan_.batch || shape.back() != plan_.vocabulary ||
      element_count(shape) == 0) {
    throw Failure("the logits have the shape {}, and should score {} tokens for each of {} prompts",
                  format_shape(shape), plan_.vocabulary, plan_.batch);
  }
  if (made == 0)
    generated_.logits_for_all_positions = element_count(shape) > plan_.batch * plan_.vocabulary;
  for (std::int64_t i = 0; i < plan_.batch; ++i)
    next_[i] = position_of_highest(logits_.dtype, scores_of(i));
}

void Generator::run() {
  reset_state();
  steps_in_runtime_ = {};
  Duration last = clock_.now();
  for (std::int64_t made = 0; made < (prompts_only_ ? 1 : plan_.generated_tokens); ++made) {
    step(made);
    generated_.token_ids[made] = next_[0];
    if (made > 0) steps_in_runtime_ += logits_.in_runtime;
    const Duration now = clock_.now();
    token_times_[made] = now - std::exchange(last, now);
  }
  if (!prompts_only_) note_times();
}

// Each call of a block has the same chance to be kept.
void Generator::note_times() {
  prompt_time_ += token_times_[0];
  const std::size_t place =
      ++calls_ <= most_kept_generations ? calls_ - 1 : thinning_.below(calls_);
  if (place >= most_kept_generations) return;
  if (place == kept_.size()) kept_.emplace_back();
  const std::span later = std::span(token_times_).subspan(1);
  TokenTimes& times = kept_[place] = {token_times_[0], std::reduce(later.begin(), later.end())};
  times.outside_runtime = times.later - steps_in_runtime_;
  for (const auto [first, count] : depth_ranges(std::ssize(later))) {
    const std::span range = later.subspan(first, count);
    times.by_depth.push_back(std::reduce(range.begin(), range.end()) / count);
  }
}

void Generator::start_block(bool prompts_only) {
  prompts_only_ = prompts_only;
  kept_.clear();
  calls_ = 0;
  prompt_time_ = {};
}

void Generator::add_to(Block& block) {
  block.generations = std::exchange(kept_, {});
  block.prompt_time = prompt_time_;
  start_block(false);
}

Generated Generator::last_generation() {
  generated_.cache_bytes = decoder_->cache_bytes();
  return generated_;
}

std::vector<Tensor> Generator::outputs() {
  if (logits_.data == nullptr) throw Failure("no token has been generated");
  std::string bytes;
  for (std::int64_t i = 0; i < plan_.batch; ++i) bytes += scores_of(i);
  return {
      {{logits_output, logits_.dtype, {plan_.batch, plan_.vocabulary}}, Blob(std::move(bytes))}};
}

Scores Generator::score(const ScoreRequest& request) {
  reset_state();
  Scores scores;
  Random random(request.seed.value_or(0));
  for (std::int64_t made = 0; made < std::min(request.positions, plan_.generated_tokens); ++made) {
    step(made);
    scores.logits.push_back(outputs().front());
    for (std::int64_t i = 0; request.seed && i < plan_.batch; ++i)
      next_[i] = draw_token(logits_.dtype, scores_of(i), random);
    if (!request.tokens.empty()) next_ = request.tokens.at(made);
    if (std::ssize(next_) != plan_.batch)
      throw Failure("the tokens to follow are of another batch");
    scores.tokens.push_back(next_);
  }
  return scores;
}

void Generator::start_profile() { dynamic_cast<ProfiledModel&>(*model_).start_profile(); }

// The runtime's profiler takes each token for a call, or gives their mean.
KernelProfile Generator::take_profile() {
  KernelProfile profile = dynamic_cast<ProfiledModel&>(*model_).take_profile();
  const std::size_t tokens = plan_.generated_tokens;
  const auto by_token = std::exchange(profile.us, {});
  if (by_token.size() > 1 && by_token.size() % tokens != 0)
    throw Failure("the profiler kept only some of the tokens: lower --generate");
  for (std::size_t i = 0; i < std::max(by_token.size(), tokens); ++i) {
    const std::vector<double>& row = by_token.at(by_token.size() == 1 ? 0 : i);
    if (i % tokens == 0) profile.us.emplace_back(row.size());
    std::ranges::transform(row, profile.us.back(), profile.us.back().begin(), std::plus());
  }
  for (Kernel& kernel : profile.kernels) kernel.scale_counts(static_cast<double>(tokens));
  return profile;
}

}  // namespace infermeter
