#include <algorithm>

#include "model/onnx/analysis/rules.hpp"
#include "model/onnx/protos.hpp"
#include "model/operator_table.hpp"
#include "model/shapes/shape_rules.hpp"

// A size that is not known throws, and leaves the outputs with only their element types.
namespace infermeter::onnx_format {
namespace {

const Shape& operand_shape(const NodeView& view, int slot) {
  return view.input(slot).shape.value();
}

std::int64_t positive_attribute(const NodeView& view, std::string_view name) {
  const std::int64_t value = int_attribute(view.node, name, 0);
  if (!can_hold(DType::int32, value) || value <= 0) throw std::out_of_range("attribute");
  return value;
}

void set_output(NodeView& view, std::size_t position, const Shape& shape) {
  if (position < view.outputs.size())
    view.outputs[position] = Value::of(view.outputs[position].dtype(), shape);
}

void block_quantised_product(NodeView& view) {
  Shape shape = operand_shape(view, 0);
  shape.at(shape.size() - 1) = positive_attribute(view, "N");
  set_output(view, 0, shape);
}

void block_quantised_gather(NodeView& view) {
  Shape shape = operand_shape(view, 0);
  shape.at(shape.size() - 1) =
      saturating_product(shape.at(shape.size() - 1), weights_per_element(view, 0));
  set_output(
      view, 0,
      gathered(shape, operand_shape(view, 1), int_attribute(view.node, "gather_axis", 0), 0));
}

void transposing_product(NodeView& view) {
  const auto operand = [&](int slot, const std::string& letter) {
    Shape shape = operand_shape(view, slot);
    if (shape.size() < 2) throw std::out_of_range("rank");
    if (int_attribute(view.node, "transBatch" + letter, 0) != 0)
      std::rotate(shape.begin(), shape.begin() + 1, shape.end() - 1);
    if (int_attribute(view.node, "trans" + letter, 0) != 0)
      std::swap(shape.back(), shape[shape.size() - 2]);
    return shape;
  };
  set_output(view, 0, infermeter::matrix_product(operand(0, "A"), operand(1, "B"), false, false));
}

void fused_attention(NodeView& view) {
  const auto [batch, queries, keys, query_width, value_width] = attention_sizes(view);
  set_output(view, 0, {batch, queries, value_width});
  const std::int64_t heads = positive_attribute(view, "num_heads");
  if (view.op() == "Attention" || view.op() == "QAttention") {
    set_output(view, 1, {2, batch, heads, keys, query_width / heads});
    return;
  }
  const bool grouped = view.op() == "GroupQueryAttention";
  const std::int64_t groups = grouped ? positive_attribute(view, "kv_num_heads") : heads;
  const std::int64_t length = std::max(keys, view.input_size(grouped ? 3 : 6, 2).value_or(0));
  set_output(view, 1, {batch, groups, length, query_width / heads});
  set_output(view, 2, {batch, groups, length, value_width / heads});
}

void embedding_layer(NodeView& view) {
  if (view.outputs.size() > 1) view.outputs[1] = Value::of(DType::int32);
  const Shape& ids = operand_shape(view, 0);
  const Shape shape{ids.at(0), ids.at(1), operand_shape(view, 2).at(1)};
  set_output(view, 0, shape);
  set_output(view, 1, {ids[0]});
  set_output(view, 2, shape);
}

// The last output is the sum before it is normalised.
void skip_normalisation(NodeView& view) {
  set_output(view, 0, operand_shape(view, 0));
  set_output(view, view.op() == "SkipGroupNorm" ? 1 : 3, operand_shape(view, 0));
}

void split_gelu(NodeView& view) {
  Shape shape = operand_shape(view, 0);
  shape.at(shape.size() - 1) /= 2;
  set_output(view, 0, shape);
}

// Two scalars come first, and then each tensor with its own two.
void quantised_concat(NodeView& view) {
  std::vector<Shape> parts;
  for (int slot = 2; slot < view.node.input_size(); slot += 3)
    parts.push_back(operand_shape(view, slot));
  if (parts.empty()) return;
  set_output(view, 0, concatenated(parts, int_attribute(view.node, "axis", 0)));
}

void quantised_lstm(NodeView& view) {
  const Shape& steps = operand_shape(view, 0);
  const Shape state{operand_shape(view, 1).at(0), steps.at(1),
                    positive_attribute(view, "hidden_size")};
  set_output(view, 0, {steps[0], state[0], state[1], state[2]});
  set_output(view, 1, state);
  set_output(view, 2, state);
}

struct ContribRule {
  void (*set_shapes)(NodeView& view);
  int typed_as = 0;  // The outputs have this input's element type.
};

AttentionSizes sizes_with_projection(const NodeView& view) {
  const Shape& input = operand_shape(view, 0);
  const std::int64_t width = operand_shape(view, 1).at(1) / 3;
  AttentionSizes sizes{input.at(0), input.at(1), input.at(1), width, width};
  if (const auto* widths = find_attribute(view.node, "qkv_hidden_sizes");
      widths != nullptr && widths->ints_size() == 3) {
    sizes.query_width = widths->ints(0);
    sizes.value_width = widths->ints(2);
  }
  const int past = view.op() == "QAttention" ? 8 : 4;
  if (view.has_input(past)) sizes.keys += operand_shape(view, past).at(3);
  return sizes;
}

// Keys and values come by position, by head, or packed with each other or with the queries.
AttentionSizes multi_head_sizes(const NodeView& view) {
  const Shape& query = operand_shape(view, 0);
  const std::int64_t width = query.size() == 5 ? query[2] * query[4] : query.at(2);
  AttentionSizes sizes{query[0], query[1], query[1], width, width};
  if (view.has_input(1)) {
    const Shape& key = operand_shape(view, 1);
    sizes.keys = key.at(key.size() == 4 ? 2 : 1);
  }
  if (view.has_input(2)) {
    const Shape& value = operand_shape(view, 2);
    sizes.value_width = value.size() == 4 ? value[1] * value[3] : value.at(2);
  }
  if (view.has_input(6)) sizes.keys += operand_shape(view, 6).at(2);
  return sizes;
}

AttentionSizes grouped_sizes(const NodeView& view) {
  const Shape& query = operand_shape(view, 0);
  const std::int64_t heads = positive_attribute(view, "num_heads");
  const std::int64_t packed = view.has_input(1) ? 0 : 2 * positive_attribute(view, "kv_num_heads");
  const std::int64_t width = query.at(2) / (heads + packed) * heads;
  const auto total = view.numbers(6);
  const std::int64_t past = view.has_input(3) ? operand_shape(view, 3).at(2) : 0;
  const bool is_told = total && total->size() == 1 && can_hold(DType::uint32, total->front());
  return {query[0], query[1], is_told ? static_cast<std::int64_t>(total->front()) : past + query[1],
          width, width};
}

}  // namespace

bool is_contrib(const onnx::NodeProto& node) { return node.domain() == "com.microsoft"; }

AttentionSizes attention_sizes(const NodeView& view) {
  // A shared cache has its full size from the start, and an input says how much of it is filled.
  if (int_attribute(view.node, "past_present_share_buffer", 0) != 0)
    throw std::out_of_range("past");
  if (view.op() == "GroupQueryAttention") return grouped_sizes(view);
  return view.op() == "MultiHeadAttention" ? multi_head_sizes(view) : sizes_with_projection(view);
}

std::int64_t weights_per_element(const NodeView& view, int slot) {
  const bool is_packed =
      view.op() == "GatherBlockQuantized" && slot == 0 && view.input(0).dtype() == DType::uint8;
  return is_packed ? 8 / std::clamp<std::int64_t>(int_attribute(view.node, "bits", 4), 1, 8) : 1;
}

bool infer_contrib_outputs(NodeView& view) {
  static const OperatorTable<ContribRule> rules{
      {{fused_attention}, "Attention GroupQueryAttention MultiHeadAttention"},
      {{split_gelu}, "BiasSplitGelu"},
      {{quantised_lstm}, "DynamicQuantizeLSTM"},
      {{embedding_layer, 2}, "EmbedLayerNormalization"},
      {{transposing_product}, "FusedMatMul"},
      {{block_quantised_gather, 2}, "GatherBlockQuantized"},
      {{block_quantised_product}, "MatMulBnb4 MatMulNBits"},
      {{fused_attention, 2}, "QAttention"},
      {{embedding_layer, 8}, "QEmbedLayerNormalization"},
      {{quantised_concat, 1}, "QLinearConcat"},
      {{skip_normalisation},
       "SkipGroupNorm SkipLayerNormalization SkipSimplifiedLayerNormalization"},
  };
  const ContribRule* rule = rules.find(view.op());
  if (!is_contrib(view.node) || rule == nullptr) return false;
  for (Value& output : view.outputs) output = Value::of(view.input(rule->typed_as).dtype());
  try {
    rule->set_shapes(view);
  } catch (const std::exception&) {
    // Whether the node is really wrong is for the runtime to say.
  }
  return true;
}

}  // namespace infermeter::onnx_format
