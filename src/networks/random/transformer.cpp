#include <cmath>

#include "networks/random/families.hpp"
#include "networks/random/layers.hpp"

namespace infermeter::networks::random {
namespace {

struct Layout {
  std::int64_t heads = 1;
  std::int64_t head_size = 1;
  std::int64_t expansion = 4;
  bool normalises_first = false;
  bool projects_at_once = false;  // One product gives the queries, keys and values.
  bool is_gated = false;
  std::optional<Value> mask;  // It is added to the attention's scores.

  std::int64_t width() const { return heads * head_size; }
};

Value mask_of(Draft& draft, const Value& tokens) {
  const std::int64_t length = tokens.width();
  const Value is_padding = draft.map("Equal", {tokens, draft.integer(0)});
  Value mask = draft.map("Unsqueeze", {is_padding, draft.integers({1, 2})});
  if (draft.chance(0.5)) {
    mask = draft.map("Cast", {mask}, {{"to", static_cast<std::int64_t>(DType::float32)}});
    return draft.map("Mul", {mask, draft.scalar(-30)});
  }
  mask = draft.map("Expand", {mask, sizes_with_batch(draft, tokens, {1, length, length})});
  return draft.map("Where", {mask, draft.scalar(-30), draft.scalar(0)});
}

Value embed_tokens(Draft& draft, Layout& layout) {
  const std::int64_t length = draft.between(4, 384);
  const Value tokens = draft.input({length}, DType::int64);
  const Value table = draft.weight({draft.between(64, 4000), layout.width()}, 0, 1);
  if (draft.chance(0.7)) layout.mask = mask_of(draft, tokens);
  return draft.node("Gather", {table, tokens}, {length, layout.width()});
}

Value embed_patches(Draft& draft, const Layout& layout) {
  const std::int64_t patch = draft.pick({4, 8, 14, 16});
  const std::int64_t side = draft.between(4, 18);
  const Value patches =
      convolve(draft, draft.input({3, side * patch, side * patch}), layout.width(),
               {.size = patch, .stride = patch, .is_padded = false});
  return transpose(draft, reshape(draft, patches, {layout.width(), side * side}), {0, 2, 1});
}

Value attend(Draft& draft, const Value& x, const Layout& layout) {
  const std::int64_t length = x.shape[0];
  std::vector<Value> parts;
  if (layout.projects_at_once)
    parts = split_evenly(draft, dense(draft, x, 3 * layout.width()), 2, 3);
  while (parts.size() < 3) parts.push_back(dense(draft, x, layout.width(), !layout.is_gated));
  const auto by_head = [&](const Value& part, const Shape& order) {
    return transpose(draft, reshape(draft, part, {length, layout.heads, layout.head_size}), order);
  };
  const float root = std::sqrt(static_cast<float>(layout.head_size));
  Value queries = by_head(parts[0], {0, 2, 1, 3});
  const Value keys = by_head(parts[1], {0, 2, 3, 1});
  if (layout.normalises_first) queries = draft.map("Mul", {queries, draft.scalar(1 / root)});
  Value scores = draft.product(
      draft.node("MatMul", {queries, keys}, {layout.heads, length, length}), layout.head_size);
  if (!layout.normalises_first) scores = draft.map("Div", {scores, draft.scalar(root)});
  if (layout.mask) scores = draft.map("Add", {scores, *layout.mask});
  const Value mixed = draft.product(
      draft.node("MatMul", {draft.map("Softmax", {scores}), by_head(parts[2], {0, 2, 1, 3})},
                 queries.shape),
      length);
  return dense(draft, reshape(draft, transpose(draft, mixed, {0, 2, 1, 3}), x.shape),
               layout.width());
}

Value feed_forward(Draft& draft, const Value& x, const Layout& layout) {
  const std::int64_t width = layout.expansion * layout.width();
  Value y = dense(draft, x, width, !layout.is_gated);
  if (layout.is_gated) {
    y = draft.map("Mul", {y, draft.map("Sigmoid", {y})});
    y = draft.map("Mul", {y, dense(draft, x, width, false)});
  } else {
    y = draft.style().norm == Style::Norm::added_bias ? draft.map("Relu", {y}) : gelu(draft, y);
  }
  return dense(draft, y, layout.width(), !layout.is_gated);
}

}  // namespace

std::vector<Value> transformer(Draft& draft) {
  Layout layout{draft.between(1, 12),  draft.pick({4, 8, 16, 32, 32, 64, 64}),
                draft.pick({2, 4, 4}), draft.chance(0.5),
                draft.chance(0.3),     draft.chance(0.2)};
  Value x = draft.chance(0.7) ? embed_tokens(draft, layout) : embed_patches(draft, layout);
  x = add(draft, x, draft.weight(x.shape, 0, 0.5F));
  if (!layout.normalises_first) x = layer_norm(draft, x);
  for (std::int64_t block = draft.between(1, 4); block > 0; --block) {
    for (auto* const part : {attend, feed_forward}) {
      x = layout.normalises_first ? add(draft, x, part(draft, layer_norm(draft, x), layout))
                                  : layer_norm(draft, add(draft, part(draft, x, layout), x));
    }
  }
  if (draft.chance(0.3)) return {layer_norm(draft, x)};
  const Value first =
      draft.node("Gather", {x, draft.integer(0)}, {layout.width()}, {{"axis", std::int64_t{1}}});
  return {x, classify(draft, draft.map("Tanh", {dense(draft, first, layout.width())}))};
}

}  // namespace infermeter::networks::random
