#include <algorithm>
#include <functional>

#include "networks/random/families.hpp"
#include "networks/random/layers.hpp"

namespace infermeter::networks::random {
namespace {

// A block makes so many channels of its input, at a stride of 1 or 2.
using Block = std::function<Value(const Value& x, std::int64_t channels, std::int64_t stride)>;

constexpr std::int64_t most_channels = 2048;

Value image(Draft& draft, std::int64_t smallest, std::int64_t largest) {
  std::int64_t height = draft.between(smallest, largest);
  if (draft.chance(0.6)) height = std::max<std::int64_t>((height + 16) / 32, 1) * 32;
  const std::int64_t width = draft.chance(0.8) ? height : draft.between(height, 3 * height);
  const std::int64_t channels = draft.pick({3, 3, 3, 3, 1});
  if (draft.chance(0.07)) draft.list_weights();
  Value x = draft.chance(0.08)
                ? transpose(draft, draft.input({height, width, channels}), {0, 3, 1, 2})
                : draft.input({channels, height, width});
  if (draft.chance(0.9)) return x;
  return draft.map("Div", {draft.map("Sub", {x, draft.scalar(0.4F)}), draft.scalar(0.5F)});
}

Value halve(Draft& draft, const Value& x) {
  const std::int64_t size = draft.pick({2, 2, 3, 3});
  return pool(draft, draft.pick({"MaxPool", "MaxPool", "AveragePool"}), x,
              {.size = size, .stride = 2, .is_padded = size == 3 && draft.chance(0.5)});
}

Value stem(Draft& draft, const Value& x, std::int64_t channels) {
  const bool is_large = x.shape[1] > 64;
  Value y = conv_unit(draft, x, draft.rounded(channels),
                      {.size = draft.pick({3, 3, 3, 5, 7}), .stride = is_large ? 2 : 1});
  return is_large && draft.chance(0.4) ? halve(draft, y) : y;
}

// Returns the result of each stage.
std::vector<Value> stages(Draft& draft, Value x, std::int64_t channels, const Block& block) {
  std::vector<Value> results;
  const std::int64_t depth = draft.between(1, 4);
  const std::int64_t smallest = draft.pick({5, 8, 8, 14});
  for (int stage = 0; stage < 5 && (stage == 0 || x.shape[1] >= 2 * smallest - 3); ++stage) {
    for (std::int64_t i = 0, count = draft.between(1, depth); i < count; ++i)
      x = block(x, draft.rounded(channels), stage > 0 && i == 0 ? 2 : 1);
    results.push_back(x);
    channels = std::min(channels * draft.pick({3, 4, 4, 4, 5}) / 2, most_channels);
  }
  return results;
}

Value pooled_classes(Draft& draft, Value x) {
  if (draft.chance(0.3))
    x = conv_unit(draft, x,
                  draft.rounded(std::min(draft.between(2, 6) * x.channels(), most_channels)));
  if (draft.chance(0.15)) x = activate(draft, batch_norm(draft, x));
  return classify(draft, flatten(draft, global_pool(draft, x)));
}

Value add_if_alike(Draft& draft, const Value& y, const Value& x) {
  return y.shape == x.shape ? add(draft, y, x) : y;
}

Value shortcut(Draft& draft, const Value& x, const Value& like, std::int64_t stride) {
  return x.shape == like.shape ? x : conv_norm(draft, x, like.channels(), {.stride = stride});
}

Block residual_block(Draft& draft) {
  const bool is_bottleneck = draft.chance(0.5);
  const bool activates_first = draft.chance(0.2);
  const bool excites = draft.chance(0.15);
  const std::int64_t groups = is_bottleneck && draft.chance(0.25) ? draft.pick({2, 4, 8, 32}) : 1;
  return [=, &draft](const Value& x, std::int64_t channels, std::int64_t stride) {
    const std::int64_t width = (channels + groups - 1) / groups * groups;
    Value y = activates_first ? activate(draft, batch_norm(draft, x)) : x;
    if (is_bottleneck) y = conv_unit(draft, y, width);
    y = conv_unit(draft, y, width, {.size = 3, .stride = stride, .groups = groups});
    y = is_bottleneck ? conv_norm(draft, y, std::min(4 * channels, most_channels))
                      : conv_norm(draft, y, channels, {.size = 3});
    if (excites) y = squeeze_and_excite(draft, y);
    y = add(draft, y, shortcut(draft, x, y, stride));
    return activates_first ? y : activate(draft, y);
  };
}

Value depthwise(Draft& draft, const Value& x, std::int64_t size, std::int64_t stride) {
  return conv_norm(draft, x, x.channels(),
                   {.size = size, .stride = stride, .groups = x.channels()});
}

Value shuffle_unit(Draft& draft, const Value& x) {
  const std::int64_t half = x.channels() / 2;
  const std::vector<Value> halves =
      draft.chance(0.5)
          ? split_evenly(draft, x, 1, 2)
          : std::vector{slice(draft, x, 1, 0, half), slice(draft, x, 1, half, 2 * half)};
  const Value changed =
      conv_unit(draft, depthwise(draft, conv_unit(draft, halves[1], half), 3, 1), half);
  const Value pairs =
      reshape(draft, concat(draft, {halves[0], changed}), {2, half, x.shape[1], x.width()});
  return reshape(draft, transpose(draft, pairs, {0, 2, 1, 3, 4}), x.shape);
}

Block mobile_block(Draft& draft) {
  enum class Form { separable, pointwise_first, inverted, shuffled };
  using enum Form;
  const Form form =
      draft.pick({separable, separable, pointwise_first, inverted, inverted, inverted, shuffled});
  const bool excites = draft.chance(0.3);
  const bool has_wide_filters = draft.chance(0.35);
  return [=, &draft](const Value& x, std::int64_t channels, std::int64_t stride) {
    const std::int64_t size = has_wide_filters ? draft.pick({3, 5, 5, 7}) : 3;
    if (form == shuffled && stride == 1 && x.channels() % 2 == 0) return shuffle_unit(draft, x);
    if (form == pointwise_first) {
      const Value mixed = convolve(draft, stride > 1 ? halve(draft, x) : x, channels, {});
      return activate(draft, depthwise(draft, mixed, size, 1));
    }
    if (form != inverted)
      return conv_unit(draft, activate(draft, depthwise(draft, x, size, stride)), 2 * channels);
    Value y =
        conv_unit(draft, x, std::min(x.channels() * draft.pick({2, 3, 4, 6, 6}), most_channels));
    y = activate(draft, depthwise(draft, y, size, stride));
    return add_if_alike(draft,
                        conv_norm(draft, excites ? squeeze_and_excite(draft, y) : y, channels), x);
  };
}

Value branch(Draft& draft, const Value& x, std::int64_t channels) {
  const auto width = [&] { return draft.rounded(draft.between(channels / 4 + 1, channels)); };
  if (draft.chance(0.25))
    return conv_unit(draft, pool(draft, draft.pick({"MaxPool", "AveragePool"}), x, {.size = 3}),
                     width());
  Value y = conv_unit(draft, x, width());
  if (draft.chance(0.25)) return y;
  if (draft.chance(0.7)) {
    return conv_unit(
        draft, y, width(),
        {.size = draft.pick({3, 3, 3, 5}), .dilation = draft.pick({1, 1, 1, 1, 2, 3})});
  }
  const std::int64_t size = draft.pick({3, 5, 7});
  y = conv_unit(draft, y, width(), {.size = size, .only_along = 1});
  return conv_unit(draft, y, width(), {.size = size, .only_along = 2});
}

Value densely_connected(Draft& draft, Value x, std::int64_t growth) {
  for (std::int64_t i = draft.between(2, 8); i > 0; --i) {
    const Value narrow =
        convolve(draft, activate(draft, batch_norm(draft, x)), 4 * growth, {}, false);
    const Value grown =
        convolve(draft, activate(draft, batch_norm(draft, narrow)), growth, {.size = 3}, false);
    x = concat(draft, {x, grown});
  }
  return x;
}

Block branched_block(Draft& draft) {
  const int form = draft.pick({0, 0, 1, 2});
  const std::int64_t growth = draft.rounded(draft.between(8, 48));
  return [=, &draft](const Value& before, std::int64_t channels, std::int64_t stride) {
    const Value x = stride > 1 ? halve(draft, before) : before;
    if (form == 1) return densely_connected(draft, conv_norm(draft, x, channels), growth);
    if (form == 2) {
      const Value narrow = conv_unit(draft, x, draft.rounded(channels / 4));
      return concat(draft, {conv_unit(draft, narrow, channels),
                            conv_unit(draft, narrow, channels, {.size = 3})});
    }
    std::vector<Value> branches;
    for (std::int64_t i = draft.between(2, 4); i > 0; --i)
      branches.push_back(branch(draft, x, channels));
    return concat(draft, branches);
  };
}

// These are the operations that searches for a cell choose from.
enum class Operation { skip, scale, pointwise, conv, wide_conv, separable, average, maximum };

Value apply(Draft& draft, Operation operation, const Value& x, bool activates_first) {
  using enum Operation;
  if (operation == skip) return x;
  if (operation == scale) return draft.map("Mul", {x, draft.scalar(0.5F)});
  if (operation == average || operation == maximum)
    return pool(draft, operation == average ? "AveragePool" : "MaxPool", x, {.size = 3});
  Value y = activates_first ? activate(draft, x) : x;
  if (operation == separable) y = depthwise(draft, y, 3, 1);
  const std::int64_t size = operation == wide_conv ? 5 : 3;
  y = conv_norm(draft, y, x.channels(),
                {.size = operation == conv || operation == wide_conv ? size : 1});
  return activates_first ? y : activate(draft, y);
}

// A cell is a small graph, each of whose nodes sums operations on some earlier ones.
Block cell_block(Draft& draft) {
  using enum Operation;
  std::vector<std::vector<std::pair<std::size_t, Operation>>> nodes(draft.between(2, 4));
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    for (std::size_t from = 0; from <= node; ++from) {
      if (from < node && draft.chance(0.3)) continue;
      nodes[node].emplace_back(
          from, draft.pick({skip, skip, scale, pointwise, pointwise, conv, conv, conv, wide_conv,
                            separable, average, average, maximum}));
    }
  }
  const bool activates_first = draft.chance(0.65);
  return [=, &draft](const Value& x, std::int64_t channels, std::int64_t stride) {
    std::vector values{x};
    if (stride > 1 || x.channels() != channels)
      values[0] = conv_norm(draft, x, channels, {.size = draft.pick({1, 3}), .stride = stride});
    for (const auto& edges : nodes) {
      std::optional<Value> sum;
      for (const auto& [from, operation] : edges) {
        const Value term = apply(draft, operation, values[from], activates_first);
        sum = sum ? add(draft, *sum, term) : term;
      }
      values.push_back(sum.value());
    }
    return values.back();
  };
}

std::vector<Value> backbone(Draft& draft, const Value& x, const Block& block,
                            std::int64_t fewest_channels, std::int64_t widest) {
  const std::int64_t channels = draft.between(fewest_channels, widest);
  return stages(draft, stem(draft, x, std::min<std::int64_t>(channels, 96)), channels, block);
}

// Returns so many numbers for each position, with the positions first.
Value predict_at_positions(Draft& draft, const Value& x, std::int64_t numbers) {
  const Value y =
      convolve(draft, x, numbers * draft.between(1, 3), {.size = draft.pick({1, 1, 3})});
  return reshape(draft, transpose(draft, y, {0, 2, 3, 1}),
                 {element_count(y.shape) / numbers, numbers});
}

Value decode_boxes(Draft& draft, const Value& boxes) {
  const auto anchors = [&] { return draft.weight({boxes.shape[0], 2}, 0.5F, 0.2F); };
  const Value centres =
      draft.map("Add", {draft.map("Mul", {slice(draft, boxes, 2, 0, 2), anchors()}), anchors()});
  const Value sizes =
      draft.map("Exp", {draft.map("Mul", {slice(draft, boxes, 2, 2, 4), draft.scalar(0.2F)})});
  const Value halves = draft.map("Div", {sizes, draft.scalar(2)});
  return concat(draft, {draft.map("Sub", {centres, halves}), add(draft, centres, halves)}, 2);
}

std::vector<Value> detect(Draft& draft, const std::vector<Value>& levels) {
  const std::int64_t classes = draft.between(1, 80);
  std::vector<Value> scores;
  std::vector<Value> boxes;
  for (const Value& level : levels) {
    const Value x = draft.chance(0.5) ? activate(draft, depthwise(draft, level, 3, 1)) : level;
    scores.push_back(predict_at_positions(draft, x, classes));
    boxes.push_back(predict_at_positions(draft, x, 4));
  }
  if (levels.size() > 1 && draft.chance(0.6)) {
    return {draft.map(draft.pick({"Softmax", "Sigmoid"}), {concat(draft, scores)}),
            decode_boxes(draft, concat(draft, boxes))};
  }
  for (const Value& score : scores) boxes.push_back(draft.map("Sigmoid", {score}));
  return boxes;
}

}  // namespace

std::vector<Value> plain_network(Draft& draft) {
  Value x = image(draft, 20, 320);
  const bool normalises = draft.chance(0.25);
  const std::int64_t size = draft.pick({3, 3, 3, 5});
  const std::int64_t channels = draft.between(6, 128);
  if (x.shape[1] > 96 && draft.chance(0.4))
    x = conv_unit(draft, x, draft.rounded(channels),
                  {.size = draft.pick({7, 9, 11}), .stride = 4, .is_padded = false});
  const auto block = [&](Value y, std::int64_t width, std::int64_t stride) {
    if (stride > 1 && normalises) y = draft.map("LRN", {y}, {{"size", std::int64_t{5}}});
    if (stride > 1) y = halve(draft, y);
    width = std::min<std::int64_t>(width, 768);
    const bool has_groups = y.channels() % 2 == 0 && width % 2 == 0 && draft.chance(0.12);
    return conv_unit(draft, y, width,
                     {.size = size, .groups = has_groups ? 2 : 1, .is_padded = draft.chance(0.85)});
  };
  x = stages(draft, x, channels, block).back();
  do x = halve(draft, x);
  while (element_count(x.shape) > 30'000 && x.shape[1] > 3);
  x = flatten(draft, x);
  for (std::int64_t i = draft.between(1, 3); i > 1; --i)
    x = draft.map("Relu", {dense(draft, x, draft.rounded(draft.between(channels, 5000)))});
  return {classify(draft, x)};
}

std::vector<Value> residual_network(Draft& draft) {
  const Value x = image(draft, 28, 320);
  return {pooled_classes(draft, backbone(draft, x, residual_block(draft), 12, 112).back())};
}

std::vector<Value> mobile_network(Draft& draft) {
  const Value x = image(draft, 32, 384);
  return {pooled_classes(draft, backbone(draft, x, mobile_block(draft), 8, 72).back())};
}

std::vector<Value> branched_network(Draft& draft) {
  const Value x = image(draft, 32, 320);
  return {pooled_classes(draft, backbone(draft, x, branched_block(draft), 24, 160).back())};
}

std::vector<Value> cell_network(Draft& draft) {
  const Value x = image(draft, 16, 96);
  return {pooled_classes(draft, backbone(draft, x, cell_block(draft), 8, 48).back())};
}

// A detector or a segmenter, whose coarse features flow back to the finer ones.
std::vector<Value> dense_prediction(Draft& draft) {
  const Value x = image(draft, 64, 512);
  std::vector<Value> levels =
      backbone(draft, x, draft.chance(0.65) ? mobile_block(draft) : residual_block(draft), 6, 40);
  if (levels.size() > 3) levels.erase(levels.begin(), levels.end() - 3);
  const bool concatenates = draft.chance(0.4);
  for (std::size_t i = draft.chance(0.8) ? levels.size() - 1 : 0; i-- > 0;) {
    Value coarse = upsample(draft, conv_unit(draft, levels[i + 1], levels[i].channels()));
    for (const std::int64_t axis : {2, 3}) {
      const std::int64_t size = std::min(coarse.shape[axis - 1], levels[i].shape[axis - 1]);
      for (Value* side : {&coarse, &levels[i]}) {
        if (side->shape[axis - 1] > size) *side = slice(draft, *side, axis, 0, size);
      }
    }
    const Value merged =
        concatenates ? concat(draft, {coarse, levels[i]}) : add(draft, coarse, levels[i]);
    levels[i] = conv_unit(draft, merged, coarse.channels(), {.size = draft.pick({1, 3})});
  }
  if (draft.chance(0.7)) return detect(draft, levels);
  return {upsample(draft, convolve(draft, levels[0], draft.between(1, 21), {})),
          flatten(draft, global_pool(draft, levels.back()))};
}

}  // namespace infermeter::networks::random
