#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "model/onnx/analysis/rules.hpp"
#include "model/onnx/protos.hpp"
#include "model/operator_table.hpp"

// A shape that is not known throws here, and `count_macs` answers that the count is unknown.
namespace infermeter::onnx_format {
namespace {

struct Product {
  std::int64_t (*macs)(const NodeView& view, int weight_slot);
  int weight_slot = 1;
};

std::int64_t elements(const Value& value) { return element_count(value.shape.value()); }

std::int64_t kernel_size(const NodeView& view, int weight_slot) {
  Shape kernel = view.input(weight_slot).shape.value();
  kernel.at(0) = 1;
  return element_count(kernel);
}

std::int64_t convolution(const NodeView& view, int weight_slot) {
  return saturating_product(elements(view.output()), kernel_size(view, weight_slot));
}

std::int64_t transposed_convolution(const NodeView& view, int weight_slot) {
  return saturating_product(elements(view.input(0)), kernel_size(view, weight_slot));
}

std::int64_t matrix_product(const NodeView& view, int /*weight_slot*/) {
  const std::int64_t rows_axis = int_attribute(view.node, "transBatchA", 0) != 0 ? 0 : -2;
  const std::int64_t inner_axis = int_attribute(view.node, "transA", 0) != 0 ? rows_axis : -1;
  return saturating_product(elements(view.output()), view.input_size(0, inner_axis).value());
}

// Counts the steps of all sequences together. Generated lengths are the full ones.
std::int64_t recurrent_steps(const NodeView& view) {
  const bool batch_first = int_attribute(view.node, "layout", 0) != 0;
  const std::int64_t full = view.input_size(0, batch_first ? 1 : 0).value();
  if (!view.input(4).from_given && !view.input(4).contents)
    return saturating_product(full, view.input_size(0, batch_first ? 0 : 1).value());
  const std::vector<Number> lengths = view.numbers(4).value();
  std::int64_t steps = 0;
  for (const Number length : lengths)
    steps = saturating_sum(steps, static_cast<std::int64_t>(std::clamp<Number>(length, 0, full)));
  return steps;
}

// Every step multiplies by the input and the recurrent weights.
std::int64_t recurrence(const NodeView& view, int /*weight_slot*/) {
  return saturating_product(recurrent_steps(view),
                            saturating_sum(elements(view.input(1)), elements(view.input(2))));
}

// Attention multiplies queries by keys, then scores by values. Two operators also project first.
std::int64_t contrib_attention(const NodeView& view, int /*weight_slot*/) {
  const auto [batch, queries, keys, query_width, value_width] = attention_sizes(view);
  const bool projects = view.op() == "Attention" || view.op() == "QAttention";
  return element_count(
      {batch, queries,
       saturating_sum(saturating_product(keys, saturating_sum(query_width, value_width)),
                      projects ? elements(view.input(1)) : 0)});
}

std::int64_t attention(const NodeView& view, int weight_slot) {
  if (is_contrib(view.node)) return contrib_attention(view, weight_slot);
  const std::int64_t past = view.has_input(4) ? view.input_size(4, -2).value() : 0;
  return saturating_product(saturating_sum(elements(view.input(0)), elements(view.output())),
                            saturating_sum(view.input_size(1, -2).value(), past));
}

std::int64_t einsum(const NodeView& view, int /*weight_slot*/) {
  if (view.inputs.size() == 1) return 0;
  const onnx::AttributeProto* attribute = find_attribute(view.node, "equation");
  // Of three operands, the cost depends on the order that the runtime chooses.
  if (view.inputs.size() != 2 || attribute == nullptr) throw std::out_of_range("operands");
  std::string equation = attribute->s();
  std::erase(equation, ' ');
  const std::size_t arrow = equation.find("->");
  const std::vector<std::string> terms = split(equation.substr(0, arrow), ',');
  Shape summed;
  for (std::size_t at = 0; at < terms.at(0).size(); ++at) {
    const char label = terms[0][at];
    const bool kept =
        arrow != std::string::npos && equation.find(label, arrow) != std::string::npos;
    if (label == '.' || kept || terms.at(1).find(label) == std::string::npos) continue;
    const auto axis = static_cast<std::int64_t>(at);
    const bool after_ellipsis = terms[0].find('.') < at;
    summed.push_back(
        view.input_size(0, after_ellipsis ? axis - std::ssize(terms[0]) : axis).value());
  }
  // Without a sum it is an outer product, unless one operand only scales the other.
  const std::int64_t larger = std::max(elements(view.input(0)), elements(view.input(1)));
  if (summed.empty() && elements(view.output()) <= larger) return 0;
  return saturating_product(elements(view.output()), element_count(summed));
}

const Product* find_product(const std::string& op) {
  static const OperatorTable<Product> products{
      {{attention}, "Attention"},
      {{convolution}, "Conv ConvInteger DeformConv FusedConv NhwcFusedConv"},
      {{transposed_convolution}, "ConvTranspose"},
      {{recurrence}, "DynamicQuantizeLSTM GRU LSTM RNN"},
      {{matrix_product},
       "DynamicQuantizeMatMul FusedGemm FusedMatMul Gemm GemmFastGelu MatMul MatMulBnb4 "
       "MatMulInteger MatMulIntegerToFloat MatMulNBits"},
      {{einsum}, "Einsum"},
      {{contrib_attention, 0}, "GroupQueryAttention MultiHeadAttention"},
      {{contrib_attention}, "QAttention"},
      {{matrix_product, 3}, "QGemm QLinearMatMul"},
      {{convolution, 3}, "QLinearConv"},
  };
  return products.find(op);
}

bool sounds_like_a_product(const std::string& op) {
  return std::ranges::any_of(std::array{"Attention", "Conv", "Gemm", "MatMul", "LinearClassifier",
                                        "LinearRegressor", "SVM"},
                             [&](const char* part) { return contains(op, part); });
}

}  // namespace

Count count_macs(const NodeView& view) {
  const Product* product = find_product(view.op());
  if (product == nullptr)
    return sounds_like_a_product(view.op()) ? Count::no_cost_rule(describe_node(view.node))
                                            : Count{};
  try {
    return {product->macs(view, product->weight_slot)};
  } catch (const std::exception&) {
    return Count::unsized(describe_node(view.node));
  }
}

std::optional<std::string> product_precision(const NodeView& view, bool known_operator) {
  if (!known_operator) {
    // An unknown operator shows only whether its weights are quantised.
    const bool quantised = std::ranges::any_of(view.inputs, [](const Value* input) {
      return input != nullptr && input->constant && input->shape && input->shape->size() > 1 &&
             input->dtype() != DType::boolean && input->dtype() != DType::string &&
             bits_per_element(input->dtype()) <= 8;
    });
    return quantised ? std::optional("mixed") : std::nullopt;
  }
  if (view.op() == "GatherBlockQuantized" && view.input(0).dtype() != DType::uint8)
    return weight_only_precision(bits_per_element(view.input(0).dtype()));
  if (has({"GatherBlockQuantized", "MatMulBnb4", "MatMulNBits"}, view.op()))
    return weight_only_precision(int_attribute(view.node, "bits", 4));
  const Product* product = find_product(view.op());
  if (product == nullptr) return std::nullopt;
  const Value& activations = view.input(0);
  const Value& weights = view.input(product->weight_slot);
  if (weights.dtype() == DType::unknown) return std::nullopt;
  const bool dequantised = weights.dequantised_from != DType::unknown;
  if (dequantised != (activations.dequantised_from != DType::unknown))
    return weight_only_precision(bits_per_element(weights.dequantised_from));
  return precision_name(dequantised ? weights.dequantised_from : weights.dtype());
}

bool reads_integer_weights(const NodeView& view) {
  const std::string& op = view.op();
  return op.starts_with("DynamicQuantize") ||
         has({"GatherBlockQuantized", "MatMulBnb4", "MatMulIntegerToFloat", "MatMulNBits",
              "QAttention", "QEmbedLayerNormalization", "QGemm"},
             op);
}

std::optional<int> batch_axis_of(const onnx::NodeProto& node) {
  const std::string& op = node.op_type();
  if (op.ends_with("LSTM") || op == "GRU" || op == "RNN")
    return int_attribute(node, "layout", 0) == 0 ? 1 : 0;
  return contains(op, "Conv") ? std::optional(0) : std::nullopt;
}

}  // namespace infermeter::onnx_format
