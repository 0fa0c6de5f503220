#include "model/ir/batch.hpp"

#include <algorithm>
#include <numeric>

#include "base/text.hpp"
#include "model/shape_rules.hpp"

namespace infermeter::ir_format {
namespace {

using Inputs = const std::vector<Operand>&;

bool is_set(const Layer& layer, const std::string& key) {
  return layer.attributes.contains(key) && lower_case(layer.attributes.at(key)) == "true";
}

bool spares_first_axis(Inputs inputs, std::size_t slot) {
  return std::ranges::none_of(inputs.at(slot).integers.value(), [&](std::int64_t axis) {
    return axis_of(axis, inputs[0].shape.size()) == 0;
  });
}

bool keeps_first_size(const Layer& layer, Inputs inputs) {
  static const std::vector<std::string> always = split(
      "AdaptiveAvgPool AvgPool BatchNormInference Clamp Convolution ConvolutionBackpropData "
      "DepthToSpace GRUCell GRUSequence GroupConvolution GroupConvolutionBackpropData "
      "GroupNormalization LRN LSTMCell LSTMSequence LogSoftmax MVN MaxPool NormalizeL2 PReLU "
      "RNNCell RNNSequence ShuffleChannels SoftMax Softmax SpaceToDepth",
      ' ');
  const std::string& type = layer.type;
  if (has(always, type)) return true;
  if (type.starts_with("Reduce") || type == "Split" || type == "VariadicSplit")
    return spares_first_axis(inputs, 1);
  if (type == "Transpose") return inputs.at(1).integers.value().at(0) == 0;
  if (type == "Pad")
    return inputs.at(1).integers.value().at(0) == 0 && inputs.at(2).integers.value().at(0) == 0;
  if (type == "Slice") return spares_first_axis(inputs, 4);
  if (type == "Interpolate")
    return inputs.size() > 2 && spares_first_axis(inputs, inputs.size() - 1);
  return false;
}

std::optional<std::int64_t> of_matrix_product(const Layer& layer, const Shape& left,
                                              const Shape& right) {
  if (left.size() < 2 || right.size() < 2) return std::nullopt;
  const Shape stack = broadcast({left.begin(), left.end() - 2}, {right.begin(), right.end() - 2});
  return stack.empty() ? left[is_set(layer, "transpose_a") ? 1 : 0] : stack[0];
}

}  // namespace

std::optional<std::int64_t> leading_size(const Layer& layer, Inputs inputs,
                                         const Shape& other_sizes) try {
  static const std::vector<std::string> elementwise = split(
      "Abs Add Convert Cos Divide Elu Equal Erf Exp FakeQuantize Floor Gelu Greater HSigmoid "
      "HSwish HardSigmoid Less Log LogicalAnd LogicalNot LogicalOr Maximum Minimum Mish Multiply "
      "Negative NotEqual Power ReLU Relu Select Sigmoid Sin SoftPlus Sqrt SquaredDifference "
      "Subtract Swish Tanh",
      ' ');
  const std::string& type = layer.type;
  std::vector<Shape> shapes;
  shapes.reserve(inputs.size());
  for (const Operand& input : inputs) shapes.push_back(input.shape);
  if (keeps_first_size(layer, inputs)) return shapes.at(0).at(0);
  if (has(elementwise, type))
    return std::accumulate(shapes.begin(), shapes.end(), Shape{}, broadcast).at(0);
  if (type == "Concat") return concatenated(shapes, std::stoll(layer.attributes.at("axis"))).at(0);
  if (type == "MatMul") return of_matrix_product(layer, shapes.at(0), shapes.at(1));
  if (type == "Gather") return shapes.at(spares_first_axis(inputs, 2) ? 0 : 1).at(0);
  // A target that fixes the first size lets another one take the batch.
  const auto& target = inputs.at(1).integers;
  if (type == "Reshape" && target && target->at(0) > 0) return std::nullopt;
  if (type == "Unsqueeze" && std::ranges::count(target.value(), 0) > 0) return std::nullopt;
  if (!has({"Reshape", "Squeeze", "Unsqueeze"}, type)) return std::nullopt;
  Shape open = other_sizes;
  open.insert(open.begin(), -1);
  return reshaped(shapes[0], open)[0];
} catch (const std::exception&) {
  return std::nullopt;
}

}  // namespace infermeter::ir_format
