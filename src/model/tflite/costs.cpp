#include <map>
#include <set>

#include <fmt/core.h>

#include "base/text.hpp"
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
        view.has_input(slot) && view.input(slot).constant && view.shape(slot).size() == 2;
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
  static const std::map<std::string, Product> products{
      {"BATCH_MATMUL", {matrix_product_macs}},
      {"BIDIRECTIONAL_SEQUENCE_LSTM", {recurrent, 0, 2}},
      {"BIDIRECTIONAL_SEQUENCE_RNN", {recurrent}},
      {"CONV_2D", {[](View view) { return filtered(view, outputs_of(view), 0); }}},
      {"CONV_3D", {[](View view) { return filtered(view, outputs_of(view), 4); }}},
      {"CONV_3D_TRANSPOSE", {[](View view) { return transposed(view, 4); }, 2}},
      {"Convolution2DTransposeBias",
       {[](View view) { return filtered(view, element_count(view.shape(0)), 3); }}},
      {"DEPTHWISE_CONV_2D", {[](View view) { return filtered(view, outputs_of(view), 3); }}},
      {"FULLY_CONNECTED", {[](View view) { return filtered(view, outputs_of(view), 0); }}},
      {"LSTM", {recurrent, 0, 2}},
      {"RNN", {recurrent}},
      {"SVDF", {recurrent}},
      {"TRANSPOSE_CONV", {[](View view) { return transposed(view, 3); }, 2}},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", {recurrent, 0, 2}},
      {"UNIDIRECTIONAL_SEQUENCE_RNN", {recurrent}},
  };
  const auto found = products.find(node.op);
  return found == products.end() ? nullptr : &found->second;
}

// It may hide any amount of work, and any weights.
bool is_opaque(const Node& node) {
  static const std::set<std::string> harmless{"TFLite_Detection_PostProcess",
                                              "MaxPoolingWithArgmax2D", "MaxUnpooling2D"};
  static const std::set<std::string> hiding{"CALL",
                                            "DELEGATE",
                                            "STABLEHLO_CASE",
                                            "STABLEHLO_COMPOSITE",
                                            "STABLEHLO_CONVOLUTION",
                                            "STABLEHLO_CUSTOM_CALL",
                                            "STABLEHLO_DOT_GENERAL",
                                            "STABLEHLO_WHILE"};
  if (find_product(node) != nullptr) return false;
  return node.custom ? !harmless.contains(node.op)
                     : hiding.contains(node.op) || node.op.starts_with("BUILTIN_");
}

Value& as_stored(View view, std::size_t slot) {
  Value& value = view.input(slot);
  return value.stored_as < 0 ? value : view.values[value.stored_as];
}

bool could_be_learnt(View view, std::size_t slot) {
  const std::string& op = view.node.op;
  const Value& value = view.input(slot);
  const bool is_real = element_kind(value.declared.dtype) == ElementKind::floating ||
                       bits_per_element(value.declared.dtype) <= 16;
  // A transposed convolution's first operand is a shape. Its bias, as any other's, may be int32.
  if (find_product(view.node) != nullptr) return slot > 0 || !contains(op, "TRANSPOSE");
  if (op == "GATHER" || op == "EMBEDDING_LOOKUP")
    return is_real && slot == (op == "GATHER" ? 0 : 1);
  const bool combines =
      op == "ADD" || op == "SUB" || op == "MUL" || op == "DIV" || op == "CONCATENATION";
  // A lone number is a formula's constant.
  return op == "PRELU" || (combines && is_real && element_count(value.stored_shape) > 1);
}

}  // namespace

Count count_macs(View view) {
  if (is_opaque(view.node)) return Count::unknown("there is no cost rule for " + view.describe());
  const Product* product = find_product(view.node);
  try {
    return {product == nullptr ? 0 : product->macs(view)};
  } catch (const std::exception&) {
    return Count::unknown(
        fmt::format("the sizes at {} do not follow from the input shapes", view.describe()));
  }
}

Count claim_parameters(View view) {
  if (is_opaque(view.node))
    return Count::unknown("there is no rule for the weights of " + view.describe());
  std::int64_t total = 0;
  for (std::size_t slot = 0; slot < view.node.inputs.size(); ++slot) {
    if (!view.has_input(slot) || !view.input(slot).constant || !could_be_learnt(view, slot))
      continue;
    Value& stored = as_stored(view, slot);
    if (!std::exchange(stored.counted, true))
      total = saturating_sum(total, element_count(stored.stored_shape));
  }
  return {total};
}

std::optional<std::string> product_precision(View view) {
  const Product* product = find_product(view.node);
  if (product == nullptr || !view.has_input(product->activations) ||
      !view.has_input(product->weights))
    return std::nullopt;
  const DType activations = view.input(product->activations).declared.dtype;
  const DType weights = as_stored(view, product->weights).declared.dtype;
  const auto is_float = [](DType dtype) { return element_kind(dtype) == ElementKind::floating; };
  // Weights that are only stored as fp16 are multiplied as fp32.
  return is_float(activations) && !is_float(weights) ? "mixed" : precision_name(activations);
}

}  // namespace infermeter::tflite_format
