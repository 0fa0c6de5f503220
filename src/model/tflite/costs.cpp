#include <set>

#include "base/text.hpp"
#include "model/operator_table.hpp"
#include "model/tflite/network.hpp"

namespace infermeter::tflite_format {
namespace {

using View = const NodeView&;

std::int64_t outputs_of(View view) { return element_count(view.output().shape.value()); }

// Each output element takes one filter: all of the weights but their `axis`.
std::int64_t filtered(View view, std::int64_t results, std::size_t axis) {
  Shape filter = view.shape(1);
  filter.at(axis) = 1;
  return saturating_product(results, element_count(filter));
}

std::int64_t transposed(View view, std::size_t input_channel_axis) {
  return filtered(view, element_count(view.shape(2)), input_channel_axis);
}

std::int64_t matrix_product_macs(View view) {
  const auto* options = view.node.options.AsMatMul();
  const Shape& left = view.shape(0);
  return saturating_product(
      outputs_of(view), left.at(left.size() - (options != nullptr && options->adjoint_x ? 2 : 1)));
}

// Every matrix is applied once for each step of each sample.
std::int64_t recurrent(View view) {
  Shape steps = view.shape(0);
  steps.at(steps.size() - 1) = 1;
  std::int64_t weights = 0;
  for (std::size_t slot = 1; slot < view.node.inputs.size(); ++slot) {
    const bool is_matrix =
        view.has_input(slot) && view.input(slot).stored && view.shape(slot).size() == 2;
    if (is_matrix) weights = saturating_sum(weights, element_count(view.shape(slot)));
  }
  return saturating_product(element_count(steps), weights);
}

struct Product {
  std::int64_t (*macs)(View);
  std::size_t activations = 0;
  std::size_t weights = 1;
};

const Product* find_product(const Node& node) {
  static const OperatorTable<Product> products{
      {{matrix_product_macs}, "BATCH_MATMUL"},
      {{recurrent, 0, 2}, "BIDIRECTIONAL_SEQUENCE_LSTM LSTM UNIDIRECTIONAL_SEQUENCE_LSTM"},
      {{recurrent}, "BIDIRECTIONAL_SEQUENCE_RNN RNN SVDF UNIDIRECTIONAL_SEQUENCE_RNN"},
      {{[](View view) { return filtered(view, outputs_of(view), 0); }}, "CONV_2D FULLY_CONNECTED"},
      {{[](View view) { return filtered(view, outputs_of(view), 4); }}, "CONV_3D"},
      {{[](View view) { return transposed(view, 4); }, 2}, "CONV_3D_TRANSPOSE"},
      {{[](View view) { return filtered(view, outputs_of(view), 3); }}, "DEPTHWISE_CONV_2D"},
      {{[](View view) { return transposed(view, 3); }, 2}, "TRANSPOSE_CONV"},
  };
  return products.find(node.op);
}

// An opaque operator may hide any amount of work, and any weights.
bool is_opaque(const Node& node) {
  static const std::set<std::string> harmless{"TFLite_Detection_PostProcess",
                                              "MaxPoolingWithArgmax2D", "MaxUnpooling2D"};
  static const std::set<std::string> hiding{"CALL",
                                            "DELEGATE",
                                            "STABLEHLO_CASE",
                                            "STABLEHLO_CONVOLUTION",
                                            "STABLEHLO_CUSTOM_CALL",
                                            "STABLEHLO_DOT_GENERAL",
                                            "STABLEHLO_WHILE"};
  if (find_product(node) != nullptr) return false;
  if (node.op == "STABLEHLO_COMPOSITE") return !node.decomposition;
  return node.custom ? !harmless.contains(node.op)
                     : hiding.contains(node.op) || node.op.starts_with("BUILTIN_");
}

// The node's results hold the values of the returned operand, or some of them.
std::optional<std::size_t> expanded_operand(const Node& node) {
  static const std::vector<std::string> of_first = split(
      "BROADCAST_TO CAST DENSIFY DEQUANTIZE EXPAND_DIMS PAD QUANTIZE RESHAPE RESIZE_BILINEAR "
      "RESIZE_NEAREST_NEIGHBOR REVERSE_V2 SLICE SPLIT_V SQUEEZE STRIDED_SLICE TILE TRANSPOSE "
      "UNPACK",
      ' ');
  if (node.op == "SPLIT") return 1;
  return has(of_first, node.op) ? std::optional<std::size_t>(0) : std::nullopt;
}

enum class Learnt { no, yes, unknown };

Learnt role_of_stored(View view, std::size_t slot) {
  static const std::vector<std::string> combining = split(
      "ADD ADD_N CONCATENATION DIV EMBEDDING_LOOKUP EMBEDDING_LOOKUP_SPARSE GATHER GATHER_ND "
      "HASHTABLE_LOOKUP MUL PACK SQUARED_DIFFERENCE STABLEHLO_ADD STABLEHLO_CONCATENATE "
      "STABLEHLO_DIVIDE STABLEHLO_GATHER STABLEHLO_MULTIPLY STABLEHLO_SUBTRACT SUB",
      ' ');
  // These operators' constants are bounds, fillers, first states and anchors.
  static const std::vector<std::string> weightless = split(
      "ASSIGN_VARIABLE DYNAMIC_UPDATE_SLICE EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL MAXIMUM "
      "MINIMUM NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 NOT_EQUAL POW SCATTER_ND SELECT "
      "SELECT_V2 SHAPE TFLite_Detection_PostProcess ZEROS_LIKE",
      ' ');
  const std::string& op = view.node.op;
  const Value& value = view.input(slot);
  // A transposed convolution's first operand is a shape. Its bias, as any other's, may be int32.
  if (find_product(view.node) != nullptr)
    return slot > 0 || !contains(op, "TRANSPOSE") ? Learnt::yes : Learnt::no;
  if (op == "PRELU") return Learnt::yes;
  const DType dtype = value.declared.dtype;
  const bool is_real =
      element_kind(dtype) == ElementKind::floating ||
      (bits_per_element(dtype) <= 16 && !has({"bool", "string"}, dtype_name(dtype)));
  // A lone number is a formula's constant. What a called graph gets is counted there.
  if (!is_real || value.stored.value().elements <= 1 || has(weightless, op) ||
      expanded_operand(view.node) || has({"IF", "WHILE", "STABLEHLO_COMPOSITE"}, op))
    return Learnt::no;
  return has(combining, op) ? Learnt::yes : Learnt::unknown;
}

}  // namespace

Count count_macs(View view) {
  if (is_opaque(view.node)) return Count::no_cost_rule(view.describe());
  const Product* product = find_product(view.node);
  try {
    return {product == nullptr ? 0 : product->macs(view)};
  } catch (const std::exception&) {
    return Count::unsized(view.describe());
  }
}

void trace_stored(View view) {
  const std::optional<std::size_t> slot = expanded_operand(view.node);
  const bool expands = slot && view.has_input(*slot);
  for (const int index : view.node.outputs) {
    if (expands) view.values[index].stored = view.input(*slot).stored;
    view.values[index].is_state =
        view.node.op == "READ_VARIABLE" || (expands && view.input(*slot).is_state);
  }
}

Count claim_parameters(View view, std::set<std::size_t>& claimed) {
  if (is_opaque(view.node)) return Count::no_weight_rule(view.describe());
  // A model that can be trained keeps its weights in variables.
  const Product* product = find_product(view.node);
  if (product != nullptr && view.node.op != "BATCH_MATMUL" && view.has_input(product->weights) &&
      view.input(product->weights).is_state)
    return Count::no_weight_rule(view.describe());
  Count total;
  for (std::size_t slot = 0; slot < view.node.inputs.size(); ++slot) {
    if (!view.has_input(slot)) continue;
    const std::optional<Stored>& stored = view.input(slot).stored;
    if (!stored) continue;
    const Learnt learnt = role_of_stored(view, slot);
    if (learnt == Learnt::unknown) return Count::no_weight_rule(view.describe());
    if (learnt == Learnt::yes && claimed.insert(stored->place).second) total += {stored->elements};
  }
  return total;
}

std::optional<std::string> product_precision(View view) {
  const Product* product = find_product(view.node);
  if (product == nullptr || !view.has_input(product->activations) ||
      !view.has_input(product->weights))
    return std::nullopt;
  const DType activations = view.input(product->activations).declared.dtype;
  const Value& operand = view.input(product->weights);
  const DType weights = operand.stored ? operand.stored->dtype : operand.declared.dtype;
  const auto is_float = [](DType dtype) { return element_kind(dtype) == ElementKind::floating; };
  // Weights that are only stored as fp16 are multiplied as fp32.
  if (is_float(activations))
    return is_float(weights) ? precision_name(activations)
                             : weight_only_precision(bits_per_element(weights));
  return precision_name(bits_per_element(weights) < 8 ? weights : activations);
}

}  // namespace infermeter::tflite_format
