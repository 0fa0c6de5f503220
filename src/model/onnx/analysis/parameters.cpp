#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "model/onnx/analysis/rules.hpp"
#include "model/onnx/protos.hpp"
#include "model/operator_table.hpp"

namespace infermeter::onnx_format {
namespace {

const std::vector<int>* weight_slots(const std::string& op) {
  static const OperatorTable<std::vector<int>> slots{
      {{1, 2},
       "Attention BatchNormalization Conv ConvTranspose FusedConv GemmFastGelu GroupNorm "
       "GroupNormalization InstanceNormalization LayerNormalization QAttention NhwcFusedConv"},
      {{1},
       "BiasAdd BiasSplitGelu BiasGelu ConvInteger FastGelu MatMulBnb4 PRelu RMSNormalization "
       "SimplifiedLayerNormalization"},
      {{1, 3}, "DeformConv"},
      {{1, 4}, "DynamicQuantizeMatMul"},
      {{1, 2, 3, 7}, "DynamicQuantizeLSTM LSTM"},
      {{0, 1, 2}, "Einsum FusedGemm Gemm"},
      {{2, 3, 4, 5, 6}, "EmbedLayerNormalization QEmbedLayerNormalization"},
      {{0, 1}, "FusedMatMul MatMul MatMulInteger"},
      {{1, 2, 3}, "GRU RNN"},
      {{0}, "Gather GatherBlockQuantized"},
      {{11, 14, 15}, "GroupQueryAttention"},
      {{1, 6}, "MatMulIntegerToFloat"},
      {{1, 5}, "MatMulNBits"},
      {{3}, "MultiHeadAttention"},
      {{3, 6}, "QGemm"},
      {{0, 3}, "QLinearAdd QLinearMatMul"},
      {{3, 8}, "QLinearConv"},
      {{1, 2, 4}, "SkipGroupNorm"},
      {{1, 2, 3, 4}, "SkipLayerNormalization"},
      {{2, 3}, "SkipSimplifiedLayerNormalization"},
  };
  return slots.find(op);
}

// Such an operator's output holds the first input's values, or some of them.
bool rearranges(const std::string& op) {
  static const std::set<std::string> ops{"Cast",      "CastLike", "DequantizeLinear", "Expand",
                                         "Flatten",   "Identity", "QuantizeLinear",   "Reshape",
                                         "Slice",     "Split",    "Squeeze",          "Tile",
                                         "Transpose", "Unsqueeze"};
  return ops.contains(op);
}

// In these, a bias, a scale or a learnt token meets the activations without a layer of its own.
bool combines(const std::string& op) {
  return has({"Add", "Concat", "Div", "Mul", "Sub", "Sum"}, op);
}

// A lone number is a formula's constant, unless it is the bias of a layer with one output.
bool could_be_learnt(const NodeView& view, int slot, const StoredTensor& stored) {
  const Value& value = view.input(slot);
  if (element_kind(value.dtype()) != ElementKind::floating) return false;
  // What scales one number, and not the activations, is a quantisation scale.
  if (view.op() == "Mul" && view.input(1 - slot % 2).shape == Shape{}) return false;
  if (stored.elements > 1) return true;
  return view.op() == "Add" && value.shape == Shape{1} && view.input_size(1 - slot % 2, -1) == 1;
}

// These two operators' weight slots also take positions, cosines and placeholders.
bool holds_a_table(const NodeView& view, const Value& input, bool stored_as_weights) {
  if (view.op() != "Gather" && view.op() != "InstanceNormalization") return false;
  return !stored_as_weights || (is_integer(input.dtype()) && bits_per_element(input.dtype()) > 8);
}

// Weights of a few bits are packed into bytes, and their rows are padded to whole blocks.
std::int64_t weights_in(const NodeView& view, int slot, const StoredTensor& stored) {
  if (slot == 1 && (view.op() == "MatMulNBits" || view.op() == "MatMulBnb4")) {
    return element_count({std::max<std::int64_t>(int_attribute(view.node, "K", 0), 0),
                          std::max<std::int64_t>(int_attribute(view.node, "N", 0), 0)});
  }
  return saturating_product(stored.elements, weights_per_element(view, slot));
}

// What follows from given values is known too, but a runtime computes it in every call.
bool is_folded(const Value& value) { return value.contents && !value.from_given; }

void add_sources(const Value& from, Value& to) {
  for (const auto& source : from.sources) {
    if (std::ranges::find(to.sources, source) == to.sources.end()) to.sources.push_back(source);
  }
}

}  // namespace

bool is_random(const std::string& op) {
  return op.starts_with("Random") || op == "Bernoulli" || op == "Multinomial";
}

void trace_stored_tensors(NodeView& view) {
  bool constant = !is_random(view.op());
  for (int slot = 0; slot < view.node.input_size(); ++slot) {
    constant = constant && (!view.has_input(slot) || view.input(slot).constant);
  }
  const bool reads_only_shape = view.op() == "Shape" || view.op() == "Size";
  const Value& first = view.input(0);
  const auto is_given = [](const Value* input) { return input != nullptr && input->from_given; };
  for (Value& output : view.outputs) {
    output.from_given = !reads_only_shape && std::ranges::any_of(view.inputs, is_given);
    output.constant = constant || (reads_only_shape && first.constant) || is_folded(output);
    if (rearranges(view.op())) {
      output.sources = first.sources;
      output.dequantised_from =
          view.op() == "DequantizeLinear" ? first.dtype() : first.dequantised_from;
    } else if (constant && !reads_only_shape) {
      for (int slot = 0; slot < view.node.input_size(); ++slot) {
        const Value& input = view.input(slot);
        const bool many = input.shape && element_count(*input.shape) > 1;
        if (many && element_kind(input.dtype()) == ElementKind::floating)
          add_sources(input, output);
      }
    }
  }
}

Count claim_parameters(const NodeView& view, bool known_operator, bool model_has_initializers) {
  // Classical models keep what they learnt in attributes.
  if (view.node.domain() == "ai.onnx.ml" &&
      (contains(view.op(), "Classifier") || contains(view.op(), "Regressor") ||
       contains(view.op(), "TreeEnsemble"))) {
    return Count::no_weight_rule(describe_node(view.node));
  }
  const std::vector<int>* slots = weight_slots(view.op());
  const bool has_rule = known_operator && (slots != nullptr || !contains(view.op(), "Conv"));
  std::int64_t total = 0;
  for (int slot = 0; slot < view.node.input_size(); ++slot) {
    const Value& input = view.input(slot);
    for (const auto& stored : input.sources) {
      if (!has_rule && stored->elements > 1) return Count::no_weight_rule(describe_node(view.node));
      // An exporter that writes initializers leaves anchors, masks and tables in Constant nodes.
      const bool stored_as_weights = stored->from_initializer || !model_has_initializers;
      const bool in_weight_slot = slots != nullptr && std::ranges::count(*slots, slot) > 0 &&
                                  !holds_a_table(view, input, stored_as_weights);
      const bool combined = combines(view.op()) && !view.output().constant && stored_as_weights &&
                            could_be_learnt(view, slot, *stored);
      if ((in_weight_slot || combined) && !std::exchange(stored->counted, true)) {
        total = saturating_sum(total, weights_in(view, slot, *stored));
      }
    }
  }
  return {total};
}

}  // namespace infermeter::onnx_format
