#include <cmath>

#include "networks/random/families.hpp"
#include "networks/random/layers.hpp"

namespace infermeter::networks::random {
namespace {

// A Fourier transform is a convolution with a filter for each real and imaginary part.
Value spectrum_of(Draft& draft, const Value& wave) {
  const std::int64_t size = draft.pick({64, 128, 256, 400});
  const std::int64_t bins = size / 2 + 1;
  const Value parts = convolve(draft, pad(draft, wave, size / 4, size / 4, "reflect"), 2 * bins,
                               {.size = size, .stride = size / 2, .is_padded = false}, false);
  const auto squared = [&](std::int64_t start) {
    return draft.map("Pow", {slice(draft, parts, 1, start, start + bins), draft.scalar(2)});
  };
  const Value power = draft.map("Add", {squared(0), squared(bins)});
  if (draft.chance(0.5)) return draft.map("Sqrt", {power});
  return draft.map("Log", {draft.map("Add", {power, draft.scalar(1e-3F)})});
}

Value sound(Draft& draft) {
  if (draft.chance(0.5)) return draft.input({draft.pick({13, 40, 64, 80}), draft.between(4, 400)});
  const std::int64_t samples = draft.between(512, 16'000);
  Value wave = draft.map("Unsqueeze", {draft.input({samples}), draft.integers({1})});
  wave.shape = {1, samples};
  if (draft.chance(0.6)) return spectrum_of(draft, wave);
  return conv_unit(draft, wave, draft.rounded(draft.between(8, 64)),
                   {.size = 10, .stride = 5, .is_padded = false});
}

// A recurrent layer has the time first, and then the batch. Its result has the time last again.
Value recur(Draft& draft, const Value& x) {
  const bool is_lstm = draft.chance(0.65);
  const std::int64_t hidden = draft.rounded(draft.between(16, 256));
  const std::int64_t gates = (is_lstm ? 4 : 3) * hidden;
  const auto matrix = [&](std::int64_t columns) {
    return draft.weight({1, gates, columns}, 0, 1 / std::sqrt(static_cast<float>(columns)));
  };
  const Value steps = draft.map("Transpose", {x}, {{"perm", Shape{2, 0, 1}}});
  const Value states = draft.product(draft.node(is_lstm ? "LSTM" : "GRU",
                                                {steps, matrix(x.channels()), matrix(hidden),
                                                 draft.weight({1, 2 * gates}, 0, 0.1F)},
                                                {hidden, x.width()}, {{"hidden_size", hidden}}),
                                     gates / hidden * (hidden + x.channels()));
  return draft.map("Transpose", {draft.map("Squeeze", {states, draft.integers({1})})},
                   {{"perm", Shape{1, 2, 0}}});
}

}  // namespace

std::vector<Value> audio_network(Draft& draft) {
  Value x = sound(draft);
  const bool is_separable = draft.chance(0.3);
  const std::int64_t widest = draft.between(16, 384);
  for (std::int64_t layer = draft.between(1, 8); layer > 0; --layer) {
    const std::int64_t channels = draft.rounded(draft.between(widest / 2, widest));
    const Filter filter{.size = draft.pick({1, 3, 3, 3, 5, 9}),
                        .stride = draft.pick({1, 1, 2}),
                        .groups = is_separable ? x.channels() : 1,
                        .dilation = draft.pick({1, 1, 1, 2})};
    x = is_separable ? conv_unit(draft, conv_norm(draft, x, x.channels(), filter), channels)
                     : conv_unit(draft, x, channels, filter);
    if (draft.chance(0.15)) x = add(draft, conv_unit(draft, x, channels, {.size = 3}), x);
    if (draft.chance(0.15))
      x = pool(draft, "MaxPool", x, {.size = 2, .stride = 2, .is_padded = false});
  }
  if (draft.chance(0.55)) x = recur(draft, x);
  if (draft.chance(0.3))
    return {draft.map("Sigmoid", {convolve(draft, x, draft.between(1, 32), {})})};
  x = reduce(draft, draft.pick({"ReduceMean", "ReduceMean", "ReduceMax", "ReduceSum"}), x, {2});
  return {classify(draft, flatten(draft, x))};
}

}  // namespace infermeter::networks::random
