#include "predict/operators.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "base/text.hpp"

namespace infermeter::predict {
namespace {

// A kind's code is its place here, so a change needs a new version of the predictor's file.
// clang-format off
const Row kinds_in_order{
    "Relu", "Clip", "LeakyRelu", "PRelu", "Abs", "Neg", "Max", "Min", "HardSigmoid", "HardSwish",
    "Sigmoid", "Tanh", "Elu", "Softplus", "Erf", "Gelu", "Exp", "Log", "Sqrt", "Pow",
    "BatchNormalization", "Add", "Sub", "Mul", "Div", "Cast", "Equal", "Where",
    "Identity", "Reshape", arithmetic_on_sizes,
    "Transpose", "Slice", "Split", "Gather", "Expand", "Pad", "Softmax", "LogSoftmax",
    "LayerNormalization", "InstanceNormalization", "LRN", "ReduceSum", "ReduceMax", "ReduceMean",
    "MatMul of one row", "MatMul", "MatMul of two results", "LSTM", "GRU", "ConvTranspose", "Conv, 1-D",
    "Resize, linear", "Resize", "Concat", "GlobalAveragePool", "AveragePool", "MaxPool",
    "Conv, grouped", "Conv, depthwise", "Conv, pointwise", "Conv"};
// clang-format on

std::int16_t code_of(const std::string& name) {
  const auto found = std::ranges::find(kinds_in_order, name);
  return static_cast<std::int16_t>(
      found == kinds_in_order.end() ? 0 : found - kinds_in_order.begin() + 1);
}

std::string kind_of_convolution(const Flow& flow, std::size_t node, std::int64_t channels) {
  const Shape& window = flow[node].window;
  const std::int64_t read = channels_per_group(flow, node);
  if (read > 0 && (channels % read != 0 || flow[node].channels.value_or(channels) != channels))
    return misfit_convolution;
  if (window.size() != 2) return fmt::format("Conv, {}-D", window.size());
  if (read < channels) return read == 1 ? "Conv, depthwise" : "Conv, grouped";
  return element_count(window) == 1 ? "Conv, pointwise" : "Conv";
}

std::string kind_of_product(const Flow& flow, std::size_t node) {
  if (flow.data_sources(node) > 1) return "MatMul of two results";
  const auto is_read_once = [&](const Flow::Source& source) {
    return !source.is_data && source.extent.value_or(Extent{}).elements == flow[node].macs.value;
  };
  return std::ranges::any_of(flow.sources(node), is_read_once) ? "MatMul of one row" : "MatMul";
}

}  // namespace

Kind kind_named(const std::string& name, bool is_product) {
  static const std::int16_t first_costly = code_of("Sigmoid");
  static const std::int16_t last_activation = code_of("Pow");
  static const std::int16_t last_elementwise = code_of("Where");
  Kind kind{name, code_of(name)};
  if (is_product)
    kind.group = name.starts_with("Conv") ? Kind::Group::convolution : Kind::Group::matrix_product;
  kind.is_elementwise = kind.code > 0 && kind.code <= last_elementwise;
  kind.is_activation = kind.code > 0 && kind.code <= last_activation;
  kind.is_costly = kind.is_activation && kind.code >= first_costly;
  return kind;
}

std::int64_t channels_per_group(const Flow& flow, std::size_t node) {
  const Operator& self = flow[node];
  const std::optional<Extent> result =
      self.outputs.empty() ? std::nullopt : self.outputs[0].extent();
  const std::int64_t for_each_channel =
      saturating_product(result.value_or(Extent{}).elements, element_count(self.window));
  return for_each_channel > 0 ? self.macs.value.value_or(0) / for_each_channel : 0;
}

std::string name_of_kind(const Flow& flow, std::size_t node, std::int64_t channels) {
  const Operator& self = flow[node];
  if (self.op == "Conv") return kind_of_convolution(flow, node, channels);
  if (self.op == "MatMul" || self.op == "Gemm") return kind_of_product(flow, node);
  if (self.op == "Resize" || self.op == "Upsample")
    return self.mode.empty() || self.mode == "nearest" ? "Resize" : "Resize, " + self.mode;
  if (self.op == "Flatten" || self.op == "Squeeze" || self.op == "Unsqueeze") return "Reshape";
  if (self.op == "Dropout") return "Identity";
  return self.op == "Sum" && self.inputs.size() == 2 ? "Add" : self.op;
}

}  // namespace infermeter::predict
