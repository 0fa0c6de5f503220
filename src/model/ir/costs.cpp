#include <algorithm>

#include "base/text.hpp"
#include "model/ir/values.hpp"

namespace infermeter::ir_format {
namespace {

using View = const LayerView&;
using Names = std::vector<std::string>;

// Such a layer's output holds the first input's values, or some of them.
bool rearranges(const std::string& type) {
  static const Names types = split(
      "Broadcast Convert ConvertLike Identity Interpolate Pad Reshape Slice Split Squeeze "
      "StridedSlice Tile Transpose Unsqueeze VariadicSplit",
      ' ');
  return has(types, type);
}

std::int64_t stored_elements(const Value& value) {
  std::int64_t total = 0;
  for (const auto& [place, elements] : value.stored) total = saturating_sum(total, elements);
  return total;
}

// Scales, zero points, sizes and axes are not among the weights that they help to expand.
void fold_constants(View view, Value& output) {
  const std::string& type = view.layer.type;
  const bool takes_second = type == "Multiply" && view.inputs.size() > 1 &&
                            stored_elements(view.input(1)) > stored_elements(view.input(0));
  const Value& main = view.input(takes_second ? 1 : 0);
  if (type != "ShapeOf") output.stored = main.stored;
  output.is_quantised |= main.is_quantised;
  output.narrow_type = main.narrow_type;
  if (type == "Convert") output.reals = main.reals;
  if (!has({"Add", "Concat", "Einsum", "MatMul"}, type)) return;
  for (const Value* input : view.inputs) {
    if (stored_elements(*input) > 1)
      output.stored.insert(input->stored.begin(), input->stored.end());
  }
}

// Every step of every sequence multiplies by the input and the recurrent weights.
std::int64_t recurrent_macs(View view, std::size_t slot) {
  Shape input = view.shape(0);
  input.at(input.size() - 1) = 1;
  std::int64_t steps = element_count(input);
  const std::optional<Shape>& lengths = view.input(slot - 1).integers;
  if (view.layer.type.ends_with("Sequence") && lengths) {
    steps = 0;
    for (const std::int64_t length : *lengths)
      steps = saturating_sum(steps, std::clamp<std::int64_t>(length, 0, input.at(1)));
  }
  return saturating_product(
      steps, saturating_sum(element_count(view.shape(slot)), element_count(view.shape(slot + 1))));
}

std::int64_t product_macs(View view, std::size_t slot, const Port& output) {
  const std::string& type = view.layer.type;
  if (is_recurrent(type)) return recurrent_macs(view, slot);
  if (type == "Einsum") {
    Shape sizes;
    for (const auto& [label, size] : label_sizes(view)) sizes.push_back(size);
    return view.inputs.size() == 1 ? 0 : element_count(sizes);
  }
  const Shape left = view.shape(0);
  Shape right = view.shape(slot);
  const std::int64_t results =
      element_count(type.ends_with("BackpropData") ? left : output.shape().value());
  if (type == "ScaledDotProductAttention") {
    // Attention multiplies queries by keys, then scores by values.
    Shape queries = output.shape().value();
    queries.at(queries.size() - 1) = left.at(left.size() - 1);
    return saturating_product(saturating_sum(element_count(queries), results),
                              right.at(right.size() - 2));
  }
  if (type == "MatMul") {
    const bool transposed = left.size() > 1 && view.layer.is_set("transpose_a");
    return saturating_product(results, left.at(left.size() - (transposed ? 2 : 1)));
  }
  right.at(0) = 1;
  if (type.starts_with("Group")) right.at(1) = 1;
  return saturating_product(results, element_count(right));
}

enum class Learnt { no, yes, unknown };

Learnt role_of_stored(View view, std::size_t slot) {
  static const Names combining = split(
      "Add Concat Divide EmbeddingBagOffsets EmbeddingBagOffsetsSum EmbeddingBagPacked "
      "EmbeddingBagPackedSum EmbeddingSegmentsSum Gather GatherElements GatherND Multiply "
      "SquaredDifference Subtract",
      ' ');
  // These layers' constants are bounds, fillers, masks, first states and anchors.
  static const Names weightless = split(
      "Assign DetectionOutput Equal FakeConvert FakeQuantize Greater GreaterEqual GridSample Less "
      "LessEqual Maximum Minimum NonMaxSuppression NotEqual Power ReadValue "
      "ScaledDotProductAttention ScatterElementsUpdate ScatterNDUpdate ScatterUpdate Select "
      "ShapeOf "
      "SliceScatter",
      ' ');
  const std::string& type = view.layer.type;
  const Value& value = view.input(slot);
  const bool is_real =
      element_kind(value.port.dtype) == ElementKind::floating || value.is_quantised;
  if (!is_real || has(weightless, type) || rearranges(type)) return Learnt::no;
  if (has({"GroupNormalization", "PReLU", "PRelu"}, type)) return Learnt::yes;
  if (type == "BatchNormInference") return slot < 3 ? Learnt::yes : Learnt::no;
  if (const auto weights = weights_slot(type)) {
    // What comes before a recurrent layer's weights is its first state.
    return !is_recurrent(type) || slot >= *weights ? Learnt::yes : Learnt::no;
  }
  // A lone number is a formula's constant.
  if (stored_elements(value) <= 1) return Learnt::no;
  // Dynamic quantisation multiplies the weights' scales by the one that it has just computed.
  if (type == "Multiply" && slot < 2 && view.inputs.size() == 2 &&
      view.input(1 - slot).port.shape() == Shape{})
    return Learnt::no;
  return has(combining, type) ? Learnt::yes : Learnt::unknown;
}

}  // namespace

void trace_values(View view, Value& output) {
  const std::string& type = view.layer.type;
  if (view.inputs.empty()) return;
  const Value& first = view.input(0);
  output.is_quantised = type == "FakeQuantize";
  const bool is_fresh = has({"Multinomial", "RandomUniform", "ReadValue"}, type);
  // A bias is reshaped by sizes that are computed from another tensor's rank.
  output.is_constant = !is_fresh && view.layer.is_standard && view.layer.bodies.empty() &&
                       (std::ranges::all_of(view.inputs, &Value::is_constant) ||
                        (first.is_constant && type == "Reshape"));
  if (output.is_constant || (rearranges(type) && !first.stored.empty()))
    fold_constants(view, output);
  // One number that fills a tensor stands for a bias or a state that the model lacks.
  if (type == "Broadcast" && stored_elements(first) == 1) output.stored.clear();
  const std::int64_t levels = parse_integer(view.layer.text("levels")).value_or(256);
  if (type == "FakeQuantize" && levels <= 16)
    output.narrow_type = levels <= 4 ? DType::int2 : DType::int4;
  if (output.is_constant) return;

  const bool has_constant_second = view.inputs.size() == 2 && view.input(1).is_constant;
  // An ONNX file's DequantizeLinear becomes a Convert, a Subtract and a Multiply.
  const bool dequantises = type == "Convert" ? first.is_quantised
                                             : has({"Subtract", "Multiply"}, type) &&
                                                   has_constant_second && first.is_dequantising;
  output.is_dequantising = dequantises;
  const bool keeps_values = rearranges(type) || type == "MaxPool" || type == "Concat";
  output.is_quantised |= dequantises || (first.is_quantised && keeps_values);
  const std::optional<std::size_t> weights = weights_slot(type);
  output.is_integer_product = weights && *weights < view.inputs.size() && first.is_quantised &&
                              view.input(*weights).is_quantised;
}

bool is_recurrent(const std::string& type) {
  return has({"LSTMCell", "GRUCell", "RNNCell", "LSTMSequence", "GRUSequence", "RNNSequence"},
             type);
}

std::optional<std::size_t> weights_slot(const std::string& type) {
  if (is_recurrent(type))
    return 2 + (type.starts_with("LSTM") ? 1 : 0) + (type.ends_with("Sequence") ? 1 : 0);
  if (type == "DeformableConvolution") return 2;
  static const Names of_second = split(
      "BinaryConvolution Convolution ConvolutionBackpropData Einsum GroupConvolution "
      "GroupConvolutionBackpropData MatMul ScaledDotProductAttention",
      ' ');
  return has(of_second, type) ? std::optional<std::size_t>(1) : std::nullopt;
}

Count count_macs(View view, const std::vector<Value>& outputs) try {
  const Layer& layer = view.layer;
  const std::optional<std::size_t> slot = weights_slot(layer.type);
  const bool sounds_like_a_product = contains(layer.type, "Convolution") ||
                                     contains(layer.type, "Attention") ||
                                     contains(layer.type, "MatMul") || layer.type.ends_with("Cell");
  // Of three operands, the cost depends on the order that the runtime chooses.
  if (!layer.is_standard || (!slot && sounds_like_a_product) ||
      (layer.type == "Einsum" && view.inputs.size() > 2))
    return Count::no_cost_rule(layer.describe());
  if (!slot || outputs.at(0).is_constant) return {};
  return {product_macs(view, *slot, outputs[0].port)};
} catch (const std::exception&) {
  return Count::unsized(view.layer.describe());
}

Count claim_parameters(View view, const std::vector<Value>& outputs,
                       std::set<std::size_t>& claimed) {
  // What a body gets is counted there.
  if (!view.layer.bodies.empty() || outputs.empty() || outputs[0].is_constant) return {};
  Count total;
  for (std::size_t slot = 0; slot < view.inputs.size(); ++slot) {
    if (view.input(slot).stored.empty()) continue;
    const Learnt learnt = role_of_stored(view, slot);
    if (learnt == Learnt::unknown) return Count::no_weight_rule(view.layer.describe());
    for (const auto& [place, elements] : view.input(slot).stored) {
      if (learnt == Learnt::yes && claimed.insert(place).second) total += {elements};
    }
  }
  return total;
}

}  // namespace infermeter::ir_format
